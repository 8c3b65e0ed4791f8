# A scripted stand-in for a planning agent. A JSON string holds its plan on one line.

task() {
    printf '%s' "[[task]]\\nkey = '$1'\\ntitle = 'Implement $1'\\ncriteria = ['$2']\\nneeds = [${3:-}]\\n"
}

printf '%s' '{"outcome":"done","document":"'
task add 'add 2 3 prints 5'
task sub 'sub 5 3 prints 2'
task mul 'mul 3 4 prints 12'
task div 'div refuses to divide by zero'
task square 'square 7 prints 49' "'mul'"
echo '"}'
