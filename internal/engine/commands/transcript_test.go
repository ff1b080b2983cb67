package commands_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/test/resptest"
)

const transcripts = "testdata/transcripts"

// A stage is a server on which a transcript is played.
type stage interface {
	Send(client string, args ...string)
	Wait(time.Duration)
	// output returns what a client has got since the last call.
	output(client string) []resptest.Reply
	// BeginSnapshots is called in the middle of each paragraph, and endParagraph after it.
	BeginSnapshots()
	endParagraph()
}

type engineStage struct{ *enginetest.Rig }

func (s engineStage) output(client string) []resptest.Reply { return s.Client(client).Replies() }
func (s engineStage) endParagraph()                         { s.Check() }

func TestTranscripts(t *testing.T) {
	for _, dir := range []string{transcripts, transcripts + "/own"} {
		eachTranscript(t, dir, func(t *testing.T, path, text string) {
			compareTranscripts(t, path, play(t, engineStage{enginetest.NewRig(t)}, text), text)
		})
	}
}

func eachTranscript(t *testing.T, dir string, test func(t *testing.T, path, text string)) {
	paths, _ := filepath.Glob(dir + "/*.txt")
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			test(t, path, string(text))
		})
	}
}

var prompt = regexp.MustCompile(`^(\w*)> (.*)`)

// isInput reports whether a person wrote a line.
func isInput(line string) bool {
	return line == "" || line[0] == '#' || strings.HasPrefix(line, "wait ") || prompt.MatchString(line)
}

// play returns a transcript with the replies that it gets on a stage.
func play(t *testing.T, on stage, text string) string {
	p := player{t: t, stage: on, clients: map[string]*conversation{}}
	for paragraph := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		inputs := slices.DeleteFunc(strings.Split(paragraph, "\n"), func(line string) bool { return !isInput(line) })
		for i, line := range inputs {
			if i == len(inputs)/2 {
				on.BeginSnapshots()
			}
			p.lines = append(p.lines, line)
			p.perform(line)
		}
		on.endParagraph()
		p.lines = append(p.lines, "")
	}
	return strings.Join(p.lines, "\n")
}

type player struct {
	t *testing.T
	stage
	clients map[string]*conversation
	lines   []string
}

func (p *player) perform(line string) {
	if text, found := strings.CutPrefix(line, "wait "); found {
		d, err := time.ParseDuration(text)
		if err != nil {
			p.t.Fatal(err)
		}
		p.Wait(d)
	} else if match := prompt.FindStringSubmatch(line); match != nil {
		p.command(match[1], match[2])
	}
	for _, name := range slices.Sorted(maps.Keys(p.clients)) {
		for _, reply := range p.output(name) {
			p.lines = append(p.lines, name+": "+reply.String())
		}
	}
}

func (p *player) command(client, text string) {
	words, ok := resp.SplitWords([]byte(text), nil)
	if !ok || len(words) == 0 {
		p.t.Fatalf("%q is not a command", text)
	}
	var args []string
	for _, word := range words {
		args = append(args, string(word))
	}
	if p.clients[client] == nil {
		p.clients[client] = new(conversation)
	}
	p.Send(client, args...)
	for _, reply := range p.output(client) {
		p.clients[client].visit(args, &reply, putInOrder)
		p.lines = append(p.lines, reply.String())
	}
}

// compareTranscripts reports each input whose replies differ.
func compareTranscripts(t *testing.T, path, got, want string) {
	gotSteps, line := steps(got), 1
	for i, step := range steps(want) {
		if i < len(gotSteps) && !slices.Equal(gotSteps[i], step) {
			t.Errorf("%s:%d: %s\n got: %s\nwant: %s", path, line, step[0], strings.Join(gotSteps[i][1:], "\n      "), strings.Join(step[1:], "\n      "))
		}
		line += len(step)
	}
}

// steps splits a transcript before each input.
func steps(text string) (steps [][]string) {
	for line := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
		if isInput(line) || steps == nil {
			steps = append(steps, nil)
		}
		steps[len(steps)-1] = append(steps[len(steps)-1], line)
	}
	return steps
}
