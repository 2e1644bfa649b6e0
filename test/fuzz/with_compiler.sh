#!/bin/sh
# with_compiler.sh WANTED USUAL ARGUMENTS...: runs a build command with another compiler.
wanted=$1
shift 2
if command -v ccache >/dev/null; then exec ccache "$wanted" "$@"; fi
exec "$wanted" "$@"
