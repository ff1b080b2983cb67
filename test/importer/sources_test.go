package importer_test

import (
	"fmt"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func sourceBehindTLS(t *testing.T, s *harness.Security) *harness.Process {
	source := harness.SecureNode(t, s, append(s.Flags(), "--port", "0")...)
	harness.Fill(t, source.Client, "k", 20)
	return source
}

func TestASourceBehindTLSOfItsOwn(t *testing.T) {
	t.Parallel()
	own, to := harness.NewSecurity(t), newCluster(t, 1)
	source := sourceBehindTLS(t, own)
	command := "import --once --from rediss://" + source.Addr()
	certificate := fmt.Sprintf(" --from-tls-cert-file %s --from-tls-key-file %s", own.Cert, own.Key)
	mustFail(t, to, command, "certificate")
	mustFail(t, to, command+certificate+" --from-tls-ca-cert-file "+harness.NewSecurity(t).CA, "does not vouch")
	mustFail(t, to, command+" --from-tls-cert-file "+own.Cert, "go together")
	mustFail(t, to, command+" --from-tls-ca-cert-file "+own.CA, source.Addr())
	to.Ctl("%s --from-tls-ca-cert-file %s", command+certificate, own.CA)
	harness.Same(t, harness.Contents(t, to.Nodes...), harness.Contents(t, source))
}

func TestASourceBehindTheClustersAuthority(t *testing.T) {
	t.Parallel()
	shared := harness.NewSecurity(t)
	source, to := sourceBehindTLS(t, shared), harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Security: shared})
	mustFail(t, to, "import --once --from rediss://"+sourceBehindTLS(t, harness.NewSecurity(t)).Addr(), "certificate")
	to.Ctl("import --once --from rediss://%s", source.Addr())
	harness.Same(t, harness.Contents(t, to.Nodes...), harness.Contents(t, source))
}

func TestWhatElseASourceLogs(t *testing.T) {
	t.Parallel()
	to := newCluster(t, 1)
	from := func(log ...string) string {
		return "import --once --from " + harness.NewSource(t, harness.ForeignSnapshot(), harness.Log(log...)).Addr()
	}
	to.Ctl("%s", from("SCRIPT LOAD return(1)", "MULTI", "INCR {b}n", "EXEC", "SCRIPT FLUSH", "PFADD h a", "PFDEBUG TODENSE h", "PING",
		"REPLCONF GETACK *", "PUBLISH news x", "SET a 1", "CLUSTER FLUSHSLOT 15495", "SET b 2"))
	to.Nodes[0].Expect("MGET {b}n b", "[1 2]")
	to.Nodes[0].Expect("EXISTS a", "0")
	mustFail(t, to, from("JSON.SET doc $ 1")+" --merge", `"JSON.SET" "doc"`)
	mustFail(t, to, from("EVAL return(1) 0")+" --merge", "lua-replicate-commands")
	mustFail(t, to, from("CLUSTER SETSLOT 5 MIGRATING abc")+" --merge", "slots are moving")
}
