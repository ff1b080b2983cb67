package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/platform/telemetry"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

// access is how clusterctl gets into a cluster.
type access struct {
	ClusterSecret     string `env:"SLOTKV_CLUSTER_SECRET" placeholder:"TEXT" help:"The cluster's secret."`
	ClusterSecretFile string `placeholder:"PATH" help:"A file that holds it."`
	User              string `placeholder:"NAME" help:"The user for ping (default: default)."`
	Password          string `env:"SLOTKV_PASSWORD" placeholder:"TEXT" help:"That user's password. The default user's is also tried as the secret."`
	PasswordFile      string `placeholder:"PATH" help:"A file that holds it."`
	TLS               bool   `name:"tls" help:"Use TLS. The next three imply it."`
	TLSCACertFile     string `name:"tls-ca-cert-file" placeholder:"PATH" help:"The cluster's authorities (default: the system's)."`
	TLSCertFile       string `name:"tls-cert-file" placeholder:"PATH" help:"A certificate to show."`
	TLSKeyFile        string `name:"tls-key-file" placeholder:"PATH" help:"Its key."`
}

// warnOfSpaces is for the secrets of a file, if one was named.
func warnOfSpaces(path string, secrets ...trust.Secret) {
	if warning := trust.StraySpace(path, secrets...); path != "" && warning != "" {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
}

func (a access) resolve() (resolved admin.Access, err error) {
	resolved.Secret = trust.Secret(a.ClusterSecret)
	if a.ClusterSecretFile != "" {
		resolved.Secret, err = trust.OpenSecretFile(a.ClusterSecretFile)
	}
	if a.PasswordFile != "" && err == nil {
		a.Password, err = trust.ReadSecret(a.PasswordFile)
	}
	if err != nil {
		return resolved, err
	}
	warnOfSpaces(a.ClusterSecretFile, resolved.Secret.All()...)
	warnOfSpaces(a.PasswordFile, trust.Secret(a.Password))
	if a.User == "" {
		a.Password = cmp.Or(a.Password, os.Getenv(trust.RequirePassVariable))
	}
	if a.User != "" && a.Password == "" {
		return resolved, errors.New("--user needs --password, --password-file or SLOTKV_PASSWORD")
	}
	resolved.User = a.User
	resolved.Password = a.Password
	if files := (trust.Files{Cert: a.TLSCertFile, Key: a.TLSKeyFile, CA: a.TLSCACertFile}); a.TLS || files != (trust.Files{}) {
		resolved.Certs, err = trust.LoadCerts(files, trust.AuthNo)
	}
	return resolved, err
}

// followFiles has a command that runs for months take up a renewed certificate or a changed secret, as servers do.
func followFiles(ctx context.Context, a admin.Access) {
	log := telemetry.NewLogger(os.Stderr, false, slog.LevelInfo)
	if a.Certs != nil {
		go a.Certs.Watch(ctx, log)
	}
	if file, ok := a.Secret.(*trust.SecretFile); ok {
		go file.Watch(ctx, log, func() {})
	}
}

// passOn gives the processes of a local cluster the secret and the password, where other users cannot see them.
func passOn(a admin.Access) error {
	switch {
	case a.Certs != nil:
		return errors.New("local runs on loopback, without TLS")
	case a.User != "":
		return errors.New("local gives the password to the default user, and takes no --user")
	}
	err := os.Setenv(trust.SecretVariable, string(cmp.Or(a.All()...)))
	if err != nil || a.Password == "" {
		return err
	}
	return errors.Join(os.Setenv(trust.PasswordVariable, a.Password), os.Setenv(trust.OnePasswordVariable, "yes"))
}
