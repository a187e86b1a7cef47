# Writes each C and C++ sample of the Markdown files to <page>-<line>.c or .cpp in the folder `out`,
# with .flags, .rejected and .expected files beside it. c_tests/README.md describes the notation.

function comment_text(line) {
    sub(/^<!-- [a-z]+: */, "", line)
    sub(/ *-->$/, "", line)
    return line "\n"
}

function save(path, text) {
    if (text != "") {
        printf "%s", text > path
        close(path)
    }
}

{ line = $0; sub(/^ +/, "", line) }

fenced && line ~ /^```/ {
    if (language ~ /^(c|cpp)$/) {
        sample = out "/" page "-" start "." language
        code = ("continues" in note ? kept : "") note["before"] "#line " start " \"" FILENAME "\"\n" body
        save(sample, code note["after"])
        kept = code
        sub(/\nint main\(.*/, "\n", kept)
        save(sample ".flags", note["flags"])
        save(sample ".rejected", note["rejected"])
    } else if (language == "output") {
        save(sample ".expected", body)
    }
    fenced = 0
    split("", note)
    next
}

fenced { body = body substr($0, indent + 1) "\n"; next }

line ~ /^```/ {
    fenced = 1; body = ""; start = FNR + 1; indent = length($0) - length(line)
    page = FILENAME; sub(/.*\//, "", page); sub(/\.md$/, "", page)
    language = tolower(line); sub(/^`+ */, "", language); sub(/[ ,].*/, "", language)
    if (language ~ /^(c\+\+|cxx|cc|hpp)$/) language = "cpp"
    next
}

line ~ /^<!-- (before|after|flags|rejected|continues):.*-->$/ {
    split(line, word, /[ :]/)
    note[word[2]] = note[word[2]] comment_text(line)
}
