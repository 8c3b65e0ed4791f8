# A scripted stand-in for a coding agent. It runs in the task's worktree, and devrag commits what it leaves.
set -eu

# operation NAME BODY CHECK
operation() {
    mkdir -p lib tests
    echo "$1() { $2; }" > "lib/$1.sh"
    echo "expect $3" > "tests/$1.sh"
}

document() {
    printf 'A calculator in sh.\n\nSums: %s\n' "$1" > README
}

await() {
    until [ -e "$HOME/$1" ]; do sleep 0.1; done
}

case "$DEVRAG_TASK, attempt $DEVRAG_ATTEMPT" in
    # T-2 branches before T-1 lands, and ends after it, so it is always T-2 that conflicts.
    T-1,*)
        await T-2-started
        operation add 'echo $(($1 + $2))' '5 add 2 3'
        document add
        ;;
    T-2,*)
        if grep -q '^<<<<<<<' README; then
            document 'add, sub'
        else
            : > "$HOME/T-2-started"
            await T-1-merged
            operation sub 'echo $(($1 - $2))' '2 sub 5 3'
            document sub
        fi
        ;;
    'T-3, attempt 1') operation mul 'echo $(($1 + $2))' '12 mul 3 4' ;;
    T-3,*) operation mul 'echo $(($1 * $2))' '12 mul 3 4' ;;
    'T-4, attempt 1') operation div 'echo $(($1 / $2))' '4 div 12 3' ;;
    T-4,*)
        operation div 'if [ "$2" -eq 0 ]; then echo undefined; else echo $(($1 / $2)); fi' '4 div 12 3'
        echo 'expect undefined div 1 0' > tests/div_by_zero.sh
        ;;
    T-5,*) operation square 'mul "$1" "$1"' '49 square 7' ;;
esac

echo '{"outcome":"done"}'
