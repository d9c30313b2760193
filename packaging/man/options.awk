# Turns one --help text into roff: its options and, for a subcommand, its usage and description.

function roff(text) {
  sub(/^ +/, "", text)
  gsub(/\\/, "\\(rs", text)
  gsub(/-/, "\\-", text)
  return "\\&" text
}

/^Usage:/ {
  getline
  if (subcommand) printf ".SS %s\n%s", roff($0), description
  part = "options"
  next
}

part == "" && NF { description = description roff($0) "\n" }

part == "options" && /^  (-., |    )--/ {
  sub(/^ +/, "")
  match($0, /^(-., )?--[^ ]+( [^ ]+)?/)
  if ($0 !~ /--help/ || !subcommand) {
    printf ".TP\n.B %s\n", roff(substr($0, 1, RLENGTH))
    if (length($0) > RLENGTH + 1) print roff(substr($0, RLENGTH + 1))
  }
  next
}

part == "options" && /^ / && NF { print roff($0) }

# The main epilogue is a digest of sections that the page has in full.
part == "options" && /^[^ ]/ {
  if (!subcommand) exit
  part = "epilogue"
  print ".PP\n.nf"
}

part == "epilogue" { print (/^ / ? "  " : "") roff($0) }

END { if (part == "epilogue") print ".fi" }
