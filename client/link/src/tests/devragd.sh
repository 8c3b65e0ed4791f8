#!/bin/sh
# Stands in for devragd: runs the script that a test left next to the link to this file.
cd "${0%/*}" && PATH=/usr/bin:/bin && . ./devragd.sh
