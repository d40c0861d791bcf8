package detect

import (
	"bytes"
	"math"
	"regexp"
	"slices"
)

const (
	// minPassword leaves out flags and counts.
	minPassword = 3
	// A rule that doesn't begin with its keyword is looked for from this many bytes before that, to this many after.
	reachBefore, reachAfter = 64, 192
	// nameReach and valueReach are how much of a member's key and value are read together.
	nameReach, valueReach = 50, 512
	// wholeMatchCost charges for the list of harmless names, whose expression is far larger than a rule's.
	wholeMatchCost = 8
)

var marker = regexp.MustCompile(`^` + regexp.QuoteMeta(markerStart) + `[a-z_]{1,13}\d{0,2}\]$`)

func (set *ruleSet) find(s *scan, key, text []byte) {
	if len(text) >= minPassword && namesPassword(key) && !isReference(text) {
		s.found(0, len(text))
		return
	}
	set.search(s, text, len(text))
	if key = key[max(0, len(key)-nameReach):]; set.keywords.anyIn(key) {
		set.searchMember(s, key, text)
	}
}

// namesPassword reports whether a key ends in a word for a password, as db_password and newPassword do.
func namesPassword(key []byte) bool {
	for _, word := range [...]string{"password", "passwd", "passphrase"} {
		if len(key) >= len(word) && hasPrefixFold(key[len(key)-len(word):], word) {
			return true
		}
	}
	return false
}

var reference = regexp.MustCompile(`^(?:\*+|\$\{\w+\}|\{\{ ?[\w.]+ ?\}\})$`)

// isReference reports whether a text only stands for a password.
func isReference(text []byte) bool { return reference.Match(text) || marker.Match(text) }

// searchMember reads a member as key=value, because many rules know a secret by the name that it is assigned to.
func (set *ruleSet) searchMember(s *scan, key, text []byte) {
	s.assignment = append(append(append(s.assignment[:0], key...), '='), text[:min(len(text), valueReach)]...)
	first := len(s.matches)
	s.credit += creditPerByte * len(s.assignment)
	set.search(s, s.assignment, len(key))
	kept := s.matches[:first]
	for _, m := range s.matches[first:] {
		m.start, m.end = max(0, m.start-narrow(len(key))-1), m.end-narrow(len(key))-1
		if m.end >= valueReach {
			m.end = narrow(len(text)) // The secret may go on beyond what was read.
		}
		if m.end > 0 {
			kept = append(kept, m)
		}
	}
	s.matches = kept
}

// search tries the rules whose keywords begin in text[:limit].
func (set *ruleSet) search(s *scan, text []byte, limit int) {
	if s.resume == nil {
		s.resume = make([]int, len(set.rules))
	}
	set.keywords.each(text, limit, func(offset, index int) bool {
		r := &set.rules[index]
		switch {
		case s.offset+offset < s.resume[index]:
		case !r.anchored:
			s.resume[index] = s.offset + set.searchNear(s, r, text, offset)
		case len(text)-offset >= r.shortest && (!r.atBoundary || !isAlnum(at(text, offset-1))):
			end := offset + 1
			if offsets := s.search(r.expression, text, offset); offsets != nil && set.judge(s, r, text, offsets) {
				end = offsets[1]
			}
			s.resume[index] = s.offset + end
		}
		return s.credit >= 0
	})
	s.offset += len(text) + reachBefore
}

// searchNear tries a rule around a keyword, and returns the offset up to which other keywords of the rule are covered by that.
func (set *ruleSet) searchNear(s *scan, r *rule, text []byte, offset int) int {
	near := text[:min(len(text), offset+reachAfter)]
	for from := max(0, offset-reachBefore); len(near)-from >= r.shortest; {
		offsets := s.search(r.expression, near, from)
		if offsets == nil {
			break
		}
		set.judge(s, r, text, offsets)
		from = offsets[1] - 1 // The character that ends one secret may begin the next.
	}
	return offset + reachBefore
}

// judge notes a match as a secret, unless it is too regular or known to be harmless.
func (set *ruleSet) judge(s *scan, r *rule, text []byte, offsets []int) bool {
	start, end := r.secretIn(offsets)
	secret := text[start:end]
	if r.entropy > 0 && entropy(secret) <= r.entropy || marker.Match(secret) {
		return false
	}
	name := offsets[0]
	for name > max(0, offsets[0]-nameReach) && (isAlnum(text[name-1]) || bytes.IndexByte([]byte("_.-"), text[name-1]) >= 0) {
		name--
	}
	whole := text[name:offsets[1]]
	excuses := func(list allowlist) bool { return list.excuses(s, secret, whole) }
	if slices.ContainsFunc(r.allowed, excuses) || excuses(set.allowed) {
		return false
	}
	s.found(start, end)
	return true
}

// secretIn picks the secret from a match: the first group that took part, or else all of it.
func (r *rule) secretIn(offsets []int) (start, end int) {
	for group := max(r.group, 1); 2*group < len(offsets); group++ {
		if start, end = offsets[2*group], offsets[2*group+1]; start < end {
			return start, end
		}
	}
	return max(0, offsets[0]), offsets[1]
}

func (list allowlist) excuses(s *scan, secret, whole []byte) bool {
	if list.stopWords != nil && list.stopWords.anyIn(secret) {
		return true
	}
	target, cost := secret, len(secret)/2
	if list.wholeMatch {
		target, cost = whole, wholeMatchCost*len(whole)
	}
	s.credit -= cost
	return slices.ContainsFunc(list.expressions, func(expression *regexp.Regexp) bool { return expression.Match(target) })
}

// entropy is Shannon's, in bits for each byte.
func entropy(text []byte) (bits float64) {
	var counts [256]int
	for _, c := range text {
		counts[c]++
	}
	for _, count := range counts {
		if count > 0 {
			share := float64(count) / float64(len(text))
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
