package place

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// longestSilence is how long a request may stand still before it is given up and tried again.
const longestSilence = 20 * time.Second

// connect makes a client as the AWS_* variables say. No error shows their values.
func connect(patience time.Duration) (*minio.Core, error) {
	endpoint, err := url.Parse(cmp.Or(variable("AWS_ENDPOINT_URL_S3"), variable("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" || endpoint.User != nil ||
		strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("AWS_ENDPOINT_URL must be like https://host or http://host:9000, with no path and no credentials")
	}
	transport, err := newTransport(min(patience/2, longestSilence))
	if err != nil {
		return nil, err
	}
	keys, err := findCredentials()
	if err != nil {
		return nil, err
	}
	return minio.NewCore(endpoint.Host, &minio.Options{
		Creds: keys, Secure: endpoint.Scheme == "https", Transport: transport, MaxRetries: 1,
		Region: cmp.Or(variable("AWS_REGION"), variable("AWS_DEFAULT_REGION")),
	})
}

// variable leaves out the line's end that a secret's file or an env file from Windows brings along.
func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// findCredentials asks a service for them only if the environment says so.
func findCredentials() (*credentials.Credentials, error) {
	id, secret := variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY")
	switch {
	case id != "" && secret != "":
		return credentials.NewStaticV4(id, secret, variable("AWS_SESSION_TOKEN")), nil
	case id != "" || secret != "":
		return nil, errors.New("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case variable("AWS_WEB_IDENTITY_TOKEN_FILE") != "", variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "",
		variable("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "", strings.EqualFold(variable("AWS_EC2_METADATA_DISABLED"), "false"):
		return credentials.NewIAM(""), nil
	}
	file := credentials.NewFileAWSCredentials("", "")
	if value, err := file.GetWithContext(nil); err != nil || value.AccessKeyID == "" { // The error may quote a line of the file.
		return nil, errors.New("found no credentials for S3: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, " +
			"or AWS_EC2_METADATA_DISABLED=false for this machine's role")
	}
	return file, nil
}

func newTransport(silence time.Duration) (*http.Transport, error) {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableCompression: true, MaxIdleConnsPerHost: 32, IdleConnTimeout: silence / 2,
		DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: silence}).DialContext(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			return movingConn{conn, silence}, nil
		},
	}
	if path := variable("AWS_CA_BUNDLE"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %s has no certificate", path)
		}
	}
	return transport, nil
}

// A movingConn fails when nothing has moved in either direction for a while.
type movingConn struct {
	net.Conn
	silence time.Duration
}

func (c movingConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence)) // fails only if Read will
	return c.Conn.Read(p)
}

func (c movingConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence)) // fails only if Write will
	return c.Conn.Write(p)
}
