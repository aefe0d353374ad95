package trace

import (
	"regexp"
	"strconv"
	"strings"
)

// numbers reads numbers as people in any country write them. One such as 1,234 is read with a decimal mark,
// and it is the rest of the file that says whether that was right.
type numbers struct {
	// seen holds the decimal marks that the file surely uses, and inDoubt the first cell that may use each.
	seen    map[byte]bool
	inDoubt map[byte]numberCell
}

type numberCell struct {
	line         int
	column, text string
}

var (
	plainNumber = regexp.MustCompile(`^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?$`)
	eitherWay   = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	// grouped has a thousands mark, and perhaps a decimal mark.
	grouped = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(?:([.,'’ \x{a0}\x{202f}])\d{3})+(?:([.,])\d+)?$`)
)

func (n *numbers) parse(cell numberCell) (_ float64, ok bool) {
	text := cell.text
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return float64(whole), true
	}
	if n.seen == nil {
		n.seen, n.inDoubt = map[byte]bool{}, map[byte]numberCell{}
	}
	if !plainNumber.MatchString(text) {
		marks := grouped.FindStringSubmatch(text)
		if marks == nil || marks[1] == marks[2] {
			return 0, false
		}
		text = strings.ReplaceAll(text, marks[1], "")
		// Where one of the two marks groups digits, the other is the decimal mark.
		n.seen['.'], n.seen[','] = n.seen['.'] || marks[1] == ",", n.seen[','] || marks[1] == "."
	}
	if i := strings.IndexAny(text, ".,"); i >= 0 {
		if mark := text[i]; !eitherWay.MatchString(cell.text) {
			n.seen[mark] = true
		} else if _, found := n.inDoubt[mark]; !found {
			n.inDoubt[mark] = cell
		}
	}
	value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	return value, err == nil
}

// firstInDoubt returns nil if every mark that was read as a decimal mark is one. With nothing else to go by,
// that is a comma between semicolons, and a point between other delimiters.
func (n *numbers) firstInDoubt(delimiter rune) *numberCell {
	for _, marks := range []string{",.", ".,"} {
		mark, other := marks[0], marks[1]
		isUsual := (mark == ',') == (delimiter == ';')
		if cell, found := n.inDoubt[mark]; found && (n.seen[other] || (!n.seen[mark] && !isUsual)) {
			return &cell
		}
	}
	return nil
}
