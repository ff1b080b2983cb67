package console

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/slotkv/slotkv/test/harness"
)

var shots = flag.String("shots", "", "a folder for pictures of the views")

var views = []string{"overview", "charts", "slots", "keys", "events", "settings", "operations"}

const wide, narrow, height = 1360, 390, 850

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// A browser is one tab of a Chromium of its own. An error of the page's scripts fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], // which turn background networking off
		chromedp.ExecPath("chromium"), chromedp.DisableGPU, chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type == chromedp.ConsoleException || message.Type == "error" && !strings.HasPrefix(message.Text, "Failed to load resource") {
				t.Errorf("the page says: %s (%s:%d)", message.Text, filepath.Base(message.URL), message.Line+1)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		stop()
		<-done
	})
	b := &browser{t, ctx}
	b.do(chromedp.EmulateViewport(wide, height))
	return b
}

// startConsole runs the command, and returns the address that it prints.
func startConsole(t *testing.T, c *harness.Cluster) (url string, stop func()) {
	words := c.Command("console --listen 127.0.0.1:%d", harness.Port(t)).Args
	cmd := exec.Command(words[0], words[1:]...) // which, unlike the harness's, may run for long
	out, err := cmd.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, cmd.Start())
	stop = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	t.Cleanup(stop)
	url, err = bufio.NewReader(out).ReadString('\n')
	harness.Must(t, err)
	return strings.TrimSpace(url), stop
}

func run[T any](b *browser, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := run(b, chromedp.Steps(steps...))
	harness.Must(b.t, err)
}

// text returns what the first element that fits a selector shows, or "".
func (b *browser) text(selector string) string {
	text, _ := run(b, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q)?.innerText ?? ""`, selector))) // fails while a page loads
	return text
}

// await waits until an expression is true.
func (b *browser) await(format string, args ...any) {
	b.t.Helper()
	expression := fmt.Sprintf(format, args...)
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(100 * time.Millisecond) {
		holds, err := run(b, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if holds {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("waited in vain for %s (%v); the page shows:\n%s", expression, err, b.text("body"))
		}
	}
}

// see waits until an element that fits a selector is visible and has a text.
func (b *browser) see(selector, text string) {
	b.t.Helper()
	b.await(`[...document.querySelectorAll(%q)].some((e) => e.checkVisibility() && e.innerText.includes(%q))`, selector, text)
}

// awaitUpdate waits until the page has been drawn again, with newer data.
func (b *browser) awaitUpdate() {
	b.t.Helper()
	b.await(`document.querySelector(".updated").innerText !== %q`, b.text(".updated"))
}

// press focuses an element, once it is there, and presses Enter.
func (b *browser) press(selector string) {
	b.t.Helper()
	b.await(`(document.querySelector(%q)?.focus(), document.activeElement.matches(%[1]q))`, selector)
	b.do(chromedp.KeyEvent("\r"))
}

func (b *browser) visit(view string) {
	b.t.Helper()
	b.press(fmt.Sprintf(`nav a[href="#%s"]`, view))
	b.await(`document.querySelector('#view[data-key=%q] .card')`, view)
}

// apply agrees to the plan in the dialog, once that has a text.
func (b *browser) apply(text string) {
	b.t.Helper()
	b.see("dialog", text)
	b.press("#apply")
}

// review visits each view, and checks that it fits a narrow window.
func (b *browser) review(state string) {
	b.t.Helper()
	for _, view := range views {
		b.visit(view)
		b.shoot(state + "-" + view)
		b.do(chromedp.EmulateViewport(narrow, height))
		b.await(`innerWidth === %d && [...document.querySelectorAll("html, .scroller")].every((e) => e.scrollWidth <= e.clientWidth)`, narrow)
		b.shoot(state + "-" + view + "-narrow")
		b.do(chromedp.EmulateViewport(wide, height))
	}
}

func (b *browser) prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	harness.Must(b.t, err)
}

func (b *browser) shoot(name string) {
	b.t.Helper()
	if *shots == "" {
		return
	}
	b.await("(scrollTo(0, 0), true)")
	linger(300 * time.Millisecond)
	picture, err := run(b, chromedp.FullScreenshot(100))
	harness.Must(b.t, err)
	harness.Must(b.t, os.MkdirAll(*shots, 0o750))
	harness.Must(b.t, os.WriteFile(filepath.Join(*shots, name+".png"), picture, 0o600))
}

// linger lets the page fill, if it is to be pictured.
func linger(d time.Duration) {
	if *shots != "" {
		time.Sleep(d)
	}
}
