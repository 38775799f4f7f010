// Undoes the packing of numbers.go and write.go.

function fromBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

// Returns the text that an element holds, gzipped and in base64.
function inflate(id) {
  const bytes = fromBase64(document.getElementById(id).textContent);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

// A reviver for JSON.parse that turns packed numbers into a Float64Array.
function unpack(_, value) {
  if (value?.planes === undefined) return value;
  const planes = fromBase64(value.planes);
  const count = planes.length / 4;
  const word = new DataView(new ArrayBuffer(4));
  return new Float64Array(count).map((_, i) => {
    for (let k = 0; k < 4; k++) word.setUint8(k, planes[k * count + i]);
    return value.offset + value.scale * word.getFloat32(0, true);
  });
}

