package render

import "testing"

func TestColumnsLineUpWithWideCharacters(t *testing.T) {
	table := NewTable("ZONE", "NODES")
	table.Add("東京都", "2")
	table.Add("a", "3")
	var page Page
	page.Table(table)
	if want := "ZONE    NODES\n東京都  2\na       3\n"; page.String() != want {
		t.Errorf("got:\n%swant:\n%s", &page, want)
	}
}
