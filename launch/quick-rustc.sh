#!/usr/bin/env bash
# A RUSTC_WRAPPER for the tests. Slabwise's test programs, and whatever of it Cargo would not optimise at all, get only
# inlining and the cheapest passes. That takes a quarter of the time of a release build.
if [[ ${CARGO_PKG_NAME:-} == slabwise && (" $* " == *" --test "* || $* != *" opt-level="*) ]]; then
  set -- "$@" -Copt-level=0 -Ccodegen-units=1 -Cdebug-assertions=off \
    '-Cpasses=function(sroa,simplifycfg),cgscc(inline,function(sroa,early-cse,simplifycfg)),globaldce'
fi
exec "$@"
