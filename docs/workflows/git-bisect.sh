#!/bin/sh
# One step of `git bisect run` over a driver's source tree. Keep it outside that tree.
# Usage: git bisect run git-bisect.sh 'BUILD COMMAND' --against GOOD --driver BUILD [more for interop check]
sh -c "$1" || exit 125
shift
interop check --git-bisect "$@"
status=$?
case $status in
  0 | 1 | 125) exit "$status" ;;
  *) exit 128 ;; # git would take a mistyped option or a full disk for a bad commit; this stops it
esac
