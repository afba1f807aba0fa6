# Usage: awk -f keys.awk configuration.md PAGE
# Prints the man page, with the rows of the manual's tables in place of the line @keys@.

function roff(text) {
	gsub(/-/, "\\-", text)
	while (sub(/`/, "\\fB", text))
		sub(/`/, "\\fR", text)
	return text
}

BEGIN { FS = " *[|] *" }
NR == FNR && /^## / { heading = ".SS " substr($0, 4) "\n" }
NR == FNR && /^[|] `/ {
	keys = keys heading ".TP\n" roff($2 ($3 == "" ? "" : " = " $3)) "\n" roff($4) "\n"
	heading = ""
}
NR != FNR { printf "%s", $0 == "@keys@" ? keys : $0 "\n" }
