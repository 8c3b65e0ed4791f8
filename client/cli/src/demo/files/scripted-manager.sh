# A scripted stand-in for a reviewing agent. It has one objection.

if [ "$DEVRAG_TASK" = T-5 ] && ! grep -q undefined lib/div.sh; then
    echo '{"outcome":"rework","message":"Dividing by zero is neither refused nor tested"}'
else
    echo '{"outcome":"approve"}'
fi
