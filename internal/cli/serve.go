package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/spf13/cobra"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/vec"
)

// serveCommand is eval for a caller that asks many times, as the Python package does: the result is loaded once, and
// points and answers cross standard input and output as raw numbers. The protocol may change with any release.
//
// Each message is a line of JSON and then its columns of float64, in the machine's byte order. The first is a reply
// with no rows that names the coordinates. The command ends when its input does.
func serveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "serve RESULT", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			s, err := lehr.Load(args[0])
			if err != nil {
				return err
			}
			ctx, done := command.Context(), make(chan error, 1)
			go func() {
				done <- serve(ctx, s, bufio.NewReader(command.InOrStdin()), bufio.NewWriter(command.OutOrStdout()))
			}()
			select { // a read cannot be interrupted
			case err := <-done:
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		},
	}
}

type request struct {
	Ask     string `json:"ask"`    // "values", "actions", "survey" (NaN outside the domain) or "window"; "clipped " may come first
	Errors  bool   `json:"errors"` // add a column with the error of the value, and one for each action
	Check   bool   `json:"check"`  // say in Short which points are in doubt
	Rows    int    `json:"rows"`
	Columns int    `json:"columns"`
}

type reply struct {
	Failure      string   `json:"failure,omitempty"`
	BadInput     bool     `json:"bad_input,omitempty"`
	Names        []string `json:"names,omitempty"`         // of the actions, whose columns follow that of the values
	Stop         bool     `json:"stop,omitempty"`          // a column after those is 1 where the process stops
	OpponentStop bool     `json:"opponent_stop,omitempty"` // and the next where the opponent stops it
	Extras       []string `json:"extras,omitempty"`        // the last columns: "relative", and those of moves
	Impulses     []string `json:"impulses,omitempty"`      // for which the column "impulse" holds an index
	Short        string   `json:"short,omitempty"`
	Window       []extent `json:"window,omitempty"`
	Columns      int      `json:"columns"`

	columns [][]float64
}

// An extent is the part of a coordinate that is worth drawing.
type extent struct {
	Name   string    `json:"name"`
	Nodes  []float64 `json:"nodes"`
	Center float64   `json:"center"`
	Log    bool      `json:"log"`
	Regime bool      `json:"regime"`
}

func serve(ctx context.Context, s *lehr.Solution, in *bufio.Reader, out *bufio.Writer) error {
	coordinates := s.Problem().Coordinates()
	for answer := (reply{Names: coordinates}); ; {
		if err := answer.send(out); err != nil {
			return err
		}
		r, points, err := receive(in, len(coordinates))
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if answer, err = respond(ctx, s, r, points); err != nil {
			answer = reply{Failure: inFlags(err.Error()), BadInput: fault.Is(err)}
		}
	}
}

func receive(in *bufio.Reader, coordinates int) (r request, points [][]float64, err error) {
	line, err := in.ReadBytes('\n')
	if err != nil {
		return r, nil, err
	}
	if json.Unmarshal(line, &r) != nil || r.Rows < 0 || r.Rows > math.MaxInt32 || r.Columns < 0 || r.Columns > coordinates {
		return r, nil, fault.New("%q is not a request", line)
	}
	points = make([][]float64, r.Columns)
	for k := range points {
		points[k] = vec.Make[float64](r.Rows)
		if _, err := io.ReadFull(in, rawBytes(points[k])); err != nil {
			return r, nil, err
		}
	}
	return r, points, nil
}

func respond(ctx context.Context, s *lehr.Solution, r request, points [][]float64) (reply, error) {
	if rest, clip := strings.CutPrefix(r.Ask, "clipped "); clip {
		if err := s.Clip(points); err != nil {
			return reply{}, err
		}
		r.Ask = rest
	}
	switch r.Ask {
	case "values", "actions":
		return evaluate(ctx, s, r, points)
	case "survey":
		take := s.Survey
		if r.Errors {
			take = s.SurveyWithErrors
		}
		survey, err := take(ctx, points)
		if err != nil {
			return reply{}, err
		}
		return evaluated(&survey.Evaluation, r.Errors), nil
	case "window":
		return window(ctx, s)
	}
	return reply{}, fmt.Errorf("cannot answer %q", r.Ask)
}

func evaluate(ctx context.Context, s *lehr.Solution, r request, points [][]float64) (reply, error) {
	values, check := r.Ask == "values", r.Check && s.Tol > 0
	e, err := s.EvalColumns(ctx, points, lehr.EvalOptions{ValuesOnly: values, Errors: r.Errors || values && check})
	checked := e
	if err == nil && check && e.Error == nil { // the actions' own errors would cost far more
		checked, err = s.EvalColumns(ctx, points, lehr.EvalOptions{ValuesOnly: true, Errors: true})
	}
	if err != nil {
		return reply{}, err
	}
	answer := evaluated(e, r.Errors)
	if check {
		answer.Short = inFlags(checked.Short)
	}
	return answer, nil
}

func evaluated(e *lehr.Evaluation, withErrors bool) reply {
	r := reply{Names: e.ActionNames, Stop: e.Stop != nil, OpponentStop: e.OpponentStop != nil}
	r.columns = append([][]float64{e.Value}, e.Action...)
	for _, decisions := range [][]bool{e.Stop, e.OpponentStop} {
		if decisions != nil {
			r.add(decisions)
		}
	}
	if withErrors {
		r.columns = append(append(r.columns, e.Error), e.ActionError...)
	}
	extras := e.MoveColumns()
	if e.Relative != nil {
		extras = append(extras, data.Array{Name: "relative", Values: e.Relative})
	}
	for _, column := range extras {
		r.Extras = append(r.Extras, column.Name)
		r.add(column.Values)
	}
	return r
}

// add appends a column of numbers, of decisions, or of the names of impulses.
func (r *reply) add(values any) {
	var column []float64
	switch values := values.(type) {
	case []float64:
		column = values
	case []bool:
		column = make([]float64, len(values))
		for i, yes := range values {
			if yes {
				column[i] = 1
			}
		}
	case []string:
		r.Impulses = slices.Compact(slices.Sorted(slices.Values(values)))
		for _, name := range values {
			column = append(column, float64(slices.Index(r.Impulses, name)))
		}
	}
	r.columns = append(r.columns, column)
}

func window(ctx context.Context, s *lehr.Solution) (r reply, _ error) {
	const nodes = 257
	tour, err := s.Tour(ctx)
	if err != nil {
		return r, err
	}
	for _, e := range tour.Window {
		r.Window = append(r.Window, extent{e.Name, e.Nodes(nodes), e.Center, e.Log, e.Values != nil})
	}
	return r, nil
}

func (r reply) send(out *bufio.Writer) error {
	r.Columns = len(r.columns)
	if err := json.NewEncoder(out).Encode(r); err != nil {
		return err
	}
	for _, column := range r.columns {
		if _, err := out.Write(rawBytes(column)); err != nil {
			return err
		}
	}
	return out.Flush()
}

func rawBytes(x []float64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(x))), 8*len(x))
}
