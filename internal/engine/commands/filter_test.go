package commands_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/resptest"
)

// present returns how many of the numbers from first up to end a filter says that it may have.
func present(c *enginetest.Client, command, key string, first, end int) (n int) {
	for _, reply := range c.Do(withNumbers(first, end, command, key)...).Items {
		if reply.Text == "1" {
			n++
		}
	}
	return n
}

func TestImpossibleFiltersAllocateNothing(t *testing.T) {
	s := enginetest.Standalone(t)
	c := s.Client()
	for _, command := range []string{
		"BF.RESERVE b 0.01 1000000000000000000", "BF.RESERVE b 2 1000", "BF.RESERVE b 0.01 1000000000",
		"BF.INSERT b CAPACITY 9223372036854775807 ITEMS x", "CF.RESERVE c 1073741825", "CF.INSERT c CAPACITY 9223372036854775807 ITEMS x",
	} {
		if reply := c.Do(strings.Fields(command)...); reply.Kind != '-' || s.Usage().Memory != 0 {
			t.Errorf("%s got %s, and %d bytes are in use", command, reply, s.Usage().Memory)
		}
	}
	wantEffects(t, s, "")
}

func TestHugeBloomFilterWithOneItem(t *testing.T) {
	c := enginetest.Standalone(t).Client()
	c.Want("BF.INSERT b CAPACITY 400000000 ITEMS 0", "[(integer) 1]") // of 4.6e9 bits
	if n := present(c, "BF.MEXISTS", "b", 0, 1000); n != 1 {
		t.Errorf("%d items are present", n)
	}
}

func TestOverfilledBloomFilterIsCopiedWhole(t *testing.T) {
	const capacity, items = 200, 100 * 200
	r := enginetest.NewRig(t)
	r.Send("", "BF.RESERVE", "b", "0.01", "200")
	for first := 0; first < items; first += capacity {
		if first == items/2 {
			r.BeginSnapshots()
		}
		r.Send("", withNumbers(first, first+capacity, "BF.MADD", "b")...)
	}
	r.Check()
	restarted := enginetest.Standalone(t)
	restarted.Load(engine.FromFile, r.Primary.BeginSnapshot(slots.Full()).Finish())
	c := restarted.Client()
	if right, wrong := present(c, "BF.MEXISTS", "b", 0, items), present(c, "BF.MEXISTS", "b", -items, 0); right != items || wrong > items/100 {
		t.Errorf("%d of %d items are present, and %d others", right, items, wrong)
	}
}

func TestFilterLimitBindsThePrimaryAlone(t *testing.T) {
	const refusal = "(error) ERR the filter would be larger than filter-max-size (1000 bytes)"
	r := enginetest.NewRig(t)
	r.Primary.Limits.FilterMaxSize = 1000
	c := r.Client("")
	c.Want("BF.RESERVE b 0.01 1000", refusal)
	if added := c.Do(withNumbers(0, 1000, "BF.MADD", "b")...).Items; added[len(added)-1].String() != refusal {
		t.Errorf("BF.MADD ended with %s", added[len(added)-1])
	}
	c.Want("BF.ADD b another", refusal)
	c.Want("BF.CARD b", "(integer) 300")
	if added := c.Do(withNumbers(0, 1000, "CF.INSERT", "c", "CAPACITY", "512", "ITEMS")...); !strings.Contains(added.String(), "-1, (integer) 1") {
		t.Errorf("CF.INSERT did not go on after a refusal: %s", added)
	}
	r.Check() // whose copies have a higher limit

	strict := enginetest.Standalone(t)
	strict.Limits.FilterMaxSize = 1
	strict.Load(engine.FromFile, r.Primary.BeginSnapshot(slots.Full()).Finish())
	r.Primary.Limits.FilterMaxSize = 1 << 20
	c.Want("BF.ADD b another", "(integer) 1")
	strict.Replay(strict.NewReplayer(engine.FromFile, nil), r.Primary.Log.Take())
	strict.Client().Want("BF.CARD b", "(integer) 301")
}

// The sample has the numbers below 500 in a Bloom filter b and in a cuckoo filter c, both of several layers.
func TestFiltersOfFormatVersion1(t *testing.T) {
	file, err := os.ReadFile("testdata/filters-v1.rdb")
	if err != nil {
		t.Fatal(err)
	}
	old, made := enginetest.Standalone(t), enginetest.Standalone(t)
	old.Load(engine.FromFile, file)
	if b, c := present(old.Client(), "BF.MEXISTS", "b", 0, 500), present(old.Client(), "CF.MEXISTS", "c", 0, 500); b != 500 || c != 500 {
		t.Errorf("%d and %d items are present", b, c)
	}
	// A log holds the commands, so they too must keep giving these bits.
	made.Client().Do(withNumbers(0, 500, "BF.MADD", "b")...)
	made.Client().Do(withNumbers(0, 500, "CF.INSERT", "c", "CAPACITY", "256", "ITEMS")...)
	if diff := made.Data(slots.Full()).Diff(old.Data(slots.Full()), 0); diff != "" {
		t.Error(diff)
	}
}

func TestScanDumpAndLoadChunkCopyAFilter(t *testing.T) {
	for _, reserve := range [][]string{
		{"BF.RESERVE", "f", "0.01", "10"}, {"BF.RESERVE", "f", "0.01", "200000"}, {"CF.RESERVE", "f", "16"}, {"CF.RESERVE", "f", "300000"},
		{"CF.RESERVE", "f", "16000000"},
	} {
		r, family := enginetest.NewRig(t), reserve[0][:3]
		do := func(args ...string) resptest.Reply {
			r.Send("", args...)
			return r.Client("").Replies()[0]
		}
		do(reserve...)
		for i := 0; i < 100 && (i == 0 || reserve[2] != "16000000"); i++ { // the largest has long runs of zeros
			do(family+"ADD", "f", strconv.Itoa(i))
		}
		for step := do(family+"SCANDUMP", "f", "0"); step.Items[0].Text != "0"; step = do(family+"SCANDUMP", "f", step.Items[0].Text) {
			if reply := do(family+"LOADCHUNK", "copy", step.Items[0].Text, step.Items[1].Text); reply.Text != "OK" {
				t.Fatalf("%v: %s", reserve, reply)
			}
		}
		if do("DUMP", "f").Text != do("DUMP", "copy").Text {
			t.Errorf("%v: the copy differs", reserve)
		}
		r.Check()

		header := do(family+"SCANDUMP", "f", "0").Items
		do("CONFIG", "SET", "filter-max-size", "100")
		if reply := do(family+"LOADCHUNK", "large", header[0].Text, header[1].Text); !strings.Contains(reply.Text, "filter-max-size") {
			t.Errorf("%v: past the limit: %s", reserve, reply)
		}
	}
}
