# Loads every operation in lib/, and runs every check in tests/.

expect() {
    wanted=$1
    shift
    got=$("$@")
    [ "$got" = "$wanted" ] && return
    echo "FAILED: $* printed $got, not $wanted"
    exit 1
}

for file in lib/*.sh tests/*.sh; do
    if [ -f "$file" ]; then . "./$file"; fi
done
