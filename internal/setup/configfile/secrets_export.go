package configfile

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"patchbay/internal/domain"
	"patchbay/internal/policy/detect"
	"patchbay/internal/setup/imports"
)

const maxSecretStem = 120

var (
	notInSecretName = regexp.MustCompile(`[^A-Z0-9]+`)
	// mixedWord is too long, and has its digits too far inside, to be a word with a number.
	mixedWord = regexp.MustCompile(`[A-Za-z0-9]{4}[0-9][A-Za-z][A-Za-z0-9]{10}|[A-Za-z0-9]{10}[0-9][A-Za-z][A-Za-z0-9]{4}|[0-9][A-Za-z][A-Za-z0-9]{14}`)

	secretDetector = sync.OnceValues(func() (*detect.Set, error) { return detect.Compile([]detect.Name{detect.Secrets}, nil) })
)

// hider writes references in the place of one thing's secrets.
type hider struct {
	w     *work
	thing Thing
	// stem begins the names of the secrets.
	stem string
}

func (w *work) reserveSecretNames() {
	for _, mark := range w.marks {
		for _, template := range mark.Templates {
			for _, name := range template.names() {
				w.secretOwners[name] = "a file"
			}
		}
	}
}

// secret names one. No two get one name, which would send a server another's secret.
func (h hider) secret(part string) Template {
	stem := strings.Trim(notInSecretName.ReplaceAllString(strings.ToUpper(h.stem+"_"+part), "_"), "_")
	stem = stem[:min(len(stem), maxSecretStem)]
	owner := string(h.thing.Section) + " " + h.thing.ID + " " + part
	name := stem
	for number := 2; cmp.Or(h.w.secretOwners[name], owner) != owner; number++ {
		name = stem + "_" + strconv.Itoa(number)
	}
	h.w.secretOwners[name] = owner
	return Template("${secret:" + name + "}")
}

// remembered returns what a file had for a text, if that still fits.
func (h hider) remembered(key, text string) (Template, bool) {
	template, found := h.w.marks[h.thing].Templates[key]
	return template, found && template.fits(text)
}

// sealed hides a whole value, and is empty if there is none.
func (h hider) sealed(key, part string, value domain.Secret) Template {
	if value.IsZero() {
		return ""
	}
	if template, found := h.remembered(key, value.Reveal()); found {
		return template
	}
	return h.secret(part)
}

// url hides each value of a masked URL's query, and the parts of its path that are or seem secret.
// The pattern, which may be empty, is a registry row's URL: whatever was filled in for its {variables} is hidden too.
func (h hider) url(masked, pattern string) Template {
	base, query, hasQuery := strings.Cut(masked, "?")
	hidden, found := h.remembered("url", base)
	if !found {
		pattern, _, _ = strings.Cut(pattern, "?")
		segments, patterns := strings.Split(base, "/"), strings.Split(pattern, "/")
		const firstOfPath = 3
		for i := firstOfPath; i < len(segments); i++ {
			if seemsSecret(segments[i]) || (i < len(patterns) && strings.Contains(patterns[i], "{")) {
				segments[i] = string(h.secret("PATH_" + strconv.Itoa(i-firstOfPath+1)))
			}
		}
		hidden = Template(strings.Join(segments, "/"))
	}
	if !hasQuery {
		return hidden
	}
	pairs, seen := strings.Split(query, "&"), map[string]int{}
	for i, pair := range pairs {
		name := parameterOf(pair)
		part := "QUERY_" + name
		if seen[name]++; seen[name] > 1 {
			part += "_" + strconv.Itoa(seen[name])
		}
		if template, found := h.w.marks[h.thing].Templates[queryKey(i)]; found && parameterOf(string(template)) == name {
			pairs[i] = string(template)
		} else {
			pairs[i] = strings.TrimPrefix(name+"="+string(h.secret(part)), "=")
		}
	}
	return hidden + "?" + Template(strings.Join(pairs, "&"))
}

// seemsSecret judges a text that is stored unsealed. If it can't, the text counts as secret.
func seemsSecret(text string) bool {
	detector, err := secretDetector()
	return err != nil || imports.HoldsSecret(text) || mixedWord.MatchString(text) || len(detector.Find([]byte(asJSON(text)), nil)) > 0
}

// seemsSecretAfter also goes by the previous word of a command line, such as --token.
func seemsSecretAfter(previous, word string) bool {
	return seemsSecret(word) || (previous != "" && seemsSecret(previous+" "+word) && !seemsSecret(previous))
}
