package trace

import (
	"regexp"
	"strconv"
	"strings"
)

// numberParser parses numbers with either a point or a comma as the decimal mark. An ambiguous one such as 1,234 is
// read as a decimal fraction, and firstAmbiguous checks that guess against the rest of the file.
type numberParser struct {
	// decimalMarks holds the marks that the file has used unambiguously as decimal marks.
	decimalMarks map[byte]bool
	// ambiguous holds, for each mark, the first cell in which it may be a decimal or a thousands mark.
	ambiguous map[byte]numberCell
}

// numberCell is a cell with its position, kept for a later error message.
type numberCell struct {
	line         int
	column, text string
}

var (
	plainNumber     = regexp.MustCompile(`^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?$`)
	ambiguousNumber = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	// grouped has a thousands mark, and perhaps a decimal mark.
	grouped = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(?:([.,'’ \x{a0}\x{202f}])\d{3})+(?:([.,])\d+)?$`)
)

// parse returns a cell's number, and records what the cell shows about the file's decimal mark.
func (n *numberParser) parse(cell numberCell) (_ float64, ok bool) {
	text := cell.text
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return float64(whole), true
	}
	if n.decimalMarks == nil {
		n.decimalMarks = map[byte]bool{}
		n.ambiguous = map[byte]numberCell{}
	}
	if !plainNumber.MatchString(text) {
		marks := grouped.FindStringSubmatch(text)
		if marks == nil || marks[1] == marks[2] {
			return 0, false
		}
		text = strings.ReplaceAll(text, marks[1], "")
		// Where one of the two marks groups digits, the other is the decimal mark.
		switch marks[1] {
		case ",":
			n.decimalMarks['.'] = true
		case ".":
			n.decimalMarks[','] = true
		}
	}
	if i := strings.IndexAny(text, ".,"); i >= 0 {
		if mark := text[i]; !ambiguousNumber.MatchString(cell.text) {
			n.decimalMarks[mark] = true
		} else if _, found := n.ambiguous[mark]; !found {
			n.ambiguous[mark] = cell
		}
	}
	value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	return value, err == nil
}

// firstAmbiguous returns a cell whose mark was read as a decimal mark and may be a thousands mark, or nil if there is
// none. If no cell settles it, the decimal mark is assumed to be a comma in a file with semicolons, and a point in any
// other.
func (n *numberParser) firstAmbiguous(delimiter rune) *numberCell {
	for _, marks := range []struct{ mark, other byte }{{',', '.'}, {'.', ','}} {
		mark, other := marks.mark, marks.other
		isUsual := (mark == ',') == (delimiter == ';')
		if cell, found := n.ambiguous[mark]; found && (n.decimalMarks[other] || (!n.decimalMarks[mark] && !isUsual)) {
			return &cell
		}
	}
	return nil
}
