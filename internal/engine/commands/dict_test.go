package commands_test

import (
	"strconv"
	"testing"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
)

// withNumbers returns a command with the numbers from first up to end as its last arguments.
func withNumbers(first, end int, command ...string) []string {
	for i := first; i < end; i++ {
		command = append(command, strconv.Itoa(i))
	}
	return command
}

func TestLargeSpopReachesTheCopies(t *testing.T) {
	r := enginetest.NewRig(t)
	r.Send("", withNumbers(0, 5000, "SADD", "s")...)
	r.BeginSnapshots()
	r.Send("", "SPOP", "s", "3000")
	members := map[string]bool{}
	for _, popped := range r.Client("").Replies()[1].Items {
		members[popped.Text] = true
	}
	left := r.Check()["0/s"].Items
	for _, member := range left {
		members[member] = true
	}
	if len(left) != 2000 || len(members) != 5000 {
		t.Errorf("%d members are left, and %d are left or popped", len(left), len(members))
	}
}

func TestFloatSumOfAFieldIsLoggedAsItsResult(t *testing.T) {
	s := enginetest.Standalone(t)
	s.Client().Want("HINCRBYFLOAT h f 1e1", `"10"`)
	wantEffects(t, s, "HSET h f 10")
}

func TestEndlessPicksAreRefused(t *testing.T) {
	c := enginetest.Standalone(t).Client()
	c.Want("SADD s a", "(integer) 1")
	c.Want("HSET h f v", "(integer) 1")
	for _, command := range []string{"SRANDMEMBER s -9223372036854775807", "HRANDFIELD h -1000000000 WITHVALUES"} {
		c.Want(command, "(error) ERR the reply would be longer than 1 GiB")
	}
}

func TestSscanFindsWhatStaysWhileTheSetGrowsAndShrinks(t *testing.T) {
	const staying = 1000
	c := enginetest.Standalone(t).Client()
	c.Do(withNumbers(0, staying, "SADD", "s")...)
	seen := map[string]bool{}
	for step, cursor := 0, "0"; step == 0 || cursor != "0"; step++ {
		reply := c.Do("SSCAN", "s", cursor, "COUNT", "100")
		cursor = reply.Items[0].Text
		for _, member := range reply.Items[1].Items {
			seen[member.Text] = true
		}
		c.Do(withNumbers(staying, 12*staying, []string{"SADD", "SREM"}[step%2], "s")...)
	}
	for _, member := range withNumbers(0, staying) {
		if !seen[member] {
			t.Fatalf("%s was missed", member)
		}
	}
}
