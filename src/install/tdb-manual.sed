# Turns `tdb --help` into the body of its manual page.
s/\\/\\e/g
s/-/\\-/g
s/'/\\(aq/g
/^$/d
s/^usage: tdb (.*)/.SH NAME\ntdb \\- Check files against a fapolicyd trust database\n.SH SYNOPSIS\n\\fBtdb\\fR \1\n.SH DESCRIPTION/
s/^ {4}(\S+( \S+)*) {2,}(.*)/.RS\n.TP\n\\fB\1\\fR\n\3\n.RE/
s/^ {2}(\S+( \S+)*) {2,}(.*)/.TP\n\\fB\1\\fR\n\3/
s/^ {2}(\S.*)/.TP\n\\fB\1\\fR/
s/^ +//
$a .SH SEE ALSO\n\\fBptk\\fR(1)
