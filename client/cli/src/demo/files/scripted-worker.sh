# A scripted stand-in for a coding agent. It runs in the task's worktree, and devrag commits what it leaves.
set -eu

# operation NAME BODY CHECK
operation() {
    mkdir -p lib tests
    echo "$1() { $2; }" > "lib/$1.sh"
    echo "expect $3" > "tests/$1.sh"
    summary="Adds $1 in lib/$1.sh, with a test."
}

document() {
    printf 'A calculator in sh.\n\nSums: %s\n' "$1" > README
}

await() {
    until [ -e "$HOME/$1" ]; do sleep 0.1; done
}

case "$DEVRAG_TASK, attempt $DEVRAG_ATTEMPT" in
    # T-3 branches before T-2 lands, and ends after it, so it is always T-3 that conflicts.
    T-2,*)
        await T-3-started
        operation add 'echo $(($1 + $2))' '5 add 2 3'
        document add
        ;;
    T-3,*)
        if grep -q '^<<<<<<<' README; then
            document 'add, sub'
            summary='Adds sub in lib/sub.sh, with a test. The README lists both sums.'
        else
            : > "$HOME/T-3-started"
            await T-2-merged
            operation sub 'echo $(($1 - $2))' '2 sub 5 3'
            document sub
        fi
        ;;
    'T-4, attempt 1') operation mul 'echo $(($1 + $2))' '12 mul 3 4' ;;
    T-4,*) operation mul 'echo $(($1 * $2))' '12 mul 3 4' ;;
    'T-5, attempt 1') operation div 'echo $(($1 / $2))' '4 div 12 3' ;;
    T-5,*)
        operation div 'if [ "$2" -eq 0 ]; then echo undefined; else echo $(($1 / $2)); fi' '4 div 12 3'
        echo 'expect undefined div 1 0' > tests/div_by_zero.sh
        ;;
    T-6,*) operation square 'mul "$1" "$1"' '49 square 7' ;;
esac

echo "{\"outcome\":\"done\",\"message\":\"$summary\"}"
