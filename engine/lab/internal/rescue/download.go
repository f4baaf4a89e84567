package rescue

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"path"
	"strconv"
	"time"
)

// downloadTime is how long an image takes to arrive at speed 1.
const downloadTime = 30 * time.Second

func (sh *shell) fetch(url string) (status int, body []byte, err error) {
	r, err := http.NewRequestWithContext(sh.ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, nil, err
	}
	reply, err := sh.Client.Do(r)
	if err != nil {
		return 0, nil, err
	}
	body, err = io.ReadAll(reply.Body)
	if err = errors.Join(err, reply.Body.Close()); err == nil && reply.StatusCode == http.StatusOK {
		err = sh.world.Clock.Sleep(sh.ctx, downloadTime)
	}
	return reply.StatusCode, body, err
}

func (sh *shell) wget(args []string, std streams) error {
	o, urls, err := getopt(args, "O,output-document= q,quiet n= no-verbose c,continue t,tries= T,timeout= w,wait= waitretry= "+
		"read-timeout= connect-timeout= dns-timeout= retry-connrefused retry-on-host-error retry-on-http-error= "+
		"progress= show-progress https-only 4,inet4-only U,user-agent=")
	if err != nil {
		return err
	}
	if len(urls) != 1 {
		return errors.New("missing URL")
	}
	status, body, err := sh.fetch(urls[0])
	switch {
	case err == nil && status == http.StatusOK:
		return sh.write(cmp.Or(o["O"], path.Base(urls[0])), body, std)
	case err != nil:
		return silenced(o.has("q"), exitError{4, err.Error()})
	}
	return silenced(o.has("q"), exitError{8, urls[0] + ": ERROR " + statusText(status)})
}

// curl takes an error page for a download, unless it is told to fail.
func (sh *shell) curl(args []string, std streams) error {
	o, urls, err := getopt(args, "o,output= O,remote-name f,fail,fail-with-body s,silent S,show-error L,location no-progress-meter "+
		"retry= retry-delay= retry-max-time= retry-all-errors retry-connrefused connect-timeout= m,max-time= "+
		"Y,speed-limit= y,speed-time= proto= proto-redir= tlsv1.2 4,ipv4 A,user-agent= url=")
	if err != nil {
		return err
	}
	url := append(urls, o["url"])[0]
	if url == "" {
		return exit(2, "(2) no URL specified")
	}
	status, body, err := sh.fetch(url)
	switch quiet := o.has("s") && !o.has("S"); {
	case err != nil:
		return silenced(quiet, exitError{7, "(7) " + err.Error()})
	case status >= http.StatusBadRequest && o.has("f"):
		return silenced(quiet, exitError{22, "(22) The requested URL returned error: " + statusText(status)})
	case o.has("O"):
		return sh.write(path.Base(url), body, std)
	}
	return sh.write(cmp.Or(o["o"], "-"), body, std)
}

func statusText(status int) string { return strconv.Itoa(status) + " " + http.StatusText(status) }

func silenced(quiet bool, err exitError) error {
	if quiet {
		err.text = ""
	}
	return err
}
