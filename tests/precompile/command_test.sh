#!/usr/bin/env bash
# `shapejit precompile`, as a user calls it. usage: command_test.sh SHAPEJIT
set -euo pipefail

shapejit=$1
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
export SHAPEJIT_CACHE_DIR=$folder/cache
portable=cpu:generic
if [[ $(uname -m) == x86_64 ]]; then portable=cpu:x86-64-v2; fi

# expect STATUS PATTERN ARGUMENT...
expect() {
  local wanted=$1 pattern=$2 status=0
  shift 2
  "$shapejit" "$@" > output 2>&1 || status=$?
  if [[ $status != "$wanted" || $(< output) != *$pattern* ]]; then
    echo "shapejit $*: wanted status $wanted and '$pattern', got $status and:"
    cat output
    exit 1
  fi
}

# Two kernels: the function, and the check of its divisor.
cat > good.json << 'END'
{"version": 1, "kernels": [{"op": "fmod", "inputs": ["i32[n]", "i32[n]"]}]}
END
cat > mixed.json << 'END'
{"version": 1, "kernels": [{"op": "fmod", "inputs": ["i32[n]", "x"]},
                           {"op": "fmod", "inputs": ["i32[n]", "i32[n]"]},
                           {"op": "none", "inputs": []}]}
END
call=(run fmod 'i32:[5,6,7]' 'i32:[3,3,3]')

# Each bad entry is reported, and the good one between them is still compiled.
SHAPEJIT_COMPILE=never expect 1 'compiling is off' "${call[@]}"
SHAPEJIT_COMPILE=never expect 1 \
  'mixed.json: kernels?0?.inputs?1?: *mixed.json: kernels?2?.op: ' \
  precompile mixed.json --target cpu
SHAPEJIT_COMPILE=never expect 0 'i32:?2,0,1?' "${call[@]}"
expect 0 '0 compiled, 2 already' precompile --target cpu good.json -j 1

# Damaged entries are replaced.
truncate -s 10 cache/*
expect 0 '2 compiled, 0 already' precompile good.json --target cpu

expect 1 'good.json: kernels?0?: *cpu:abacus' \
  precompile good.json --target cpu --target cpu:abacus
expect 1 'missing.json: cannot open' precompile missing.json --target cpu
expect 1 'missing.bundle: cannot open' precompile missing.bundle -o new.bundle
cat > sines.json << 'END'
{"version": 1, "kernels": [
  {"op": "elementwise", "inputs": ["f32[]"], "attrs": {"source": "__builtin_sinf(a)"}},
  {"op": "elementwise", "inputs": ["f64[]"], "attrs": {"source": "__builtin_sin(a)"}}]}
END
expect 1 'kernels?0?: *calls sinf, but*kernels?1?: *calls sin, but' \
  precompile sines.json --target cpu
expect 1 'kernels?0?, kernels?1?: *abacus' precompile sines.json --target cpu:abacus
[[ $(grep -c '^shapejit: ' output) == 1 ]]
SHAPEJIT_CACHE_DIR=$folder/good.json/cache expect 1 'cache folder' \
  precompile good.json --target cpu
size=$(cat cache/*.kernel | wc -c)
SHAPEJIT_CACHE_DIR=$folder/small SHAPEJIT_CACHE_MAX_BYTES=$((size - 1)) \
  expect 1 'raise SHAPEJIT_CACHE_MAX_BYTES' precompile good.json --target cpu

# A bundle has the same bytes from a cold cache as from a warm one, and can be
# rebuilt from itself.
mkdir elsewhere
expect 0 'wrote a.bundle: 2 compiled, 2 from' \
  precompile good.json --target cpu --target "$portable" -o a.bundle -j 1
SHAPEJIT_CACHE_DIR=$folder/elsewhere/cache expect 0 '4 compiled, 0 from' \
  precompile good.json --target "$portable" --target cpu --target cpu \
  -o elsewhere/b.bundle -j 4
cmp a.bundle elsewhere/b.bundle
expect 0 'wrote c.bundle' precompile a.bundle -o c.bundle
cmp a.bundle c.bundle
[[ $(stat -c %A a.bundle) != *w* ]]

# A failure replaces nothing, and only a bundle is ever replaced.
expect 1 'mixed.json: kernels?2?' precompile mixed.json --target cpu -o c.bundle
cmp a.bundle c.bundle
cp good.json copy.json
expect 1 'good.json: it is not a bundle' \
  precompile good.json --target cpu -o good.json
cmp good.json copy.json
expect 1 'no/x: cannot create' precompile good.json --target cpu -o no/x
expect 0 'wrote c.bundle' precompile c.bundle --target "$portable" -o c.bundle
ln -s elsewhere/d.bundle link
expect 0 'wrote link' precompile c.bundle -o link
cmp c.bundle elsewhere/d.bundle
[[ -z $(find . -name '*.tmp') ]]

# A copy of the program has no workers beside it.
cp "$shapejit" elsewhere/shapejit
shapejit=elsewhere/shapejit SHAPEJIT_CACHE_DIR=$folder/none \
  SHAPEJIT_BUNDLES=c.bundle \
  expect 0 'i32:?2,0,1?*compiles=0 disk_hits=0*bundle_hits=2 remote_hits=0' \
  "${call[@]}" --stats

# Only a terminal gets a progress bar.
expect 0 '' precompile good.json --target cpu
[[ $(< output) != *kernels* ]]
SHAPEJIT=$shapejit script --quiet --return /dev/null < /dev/null > output \
  --command "\"\$SHAPEJIT\" precompile good.json --target cpu"
[[ $(< output) == *'#] 2/2 kernels'* ]]

expect 2 '--target is required' precompile good.json
expect 2 '-o needs' precompile good.json --target cpu -o ''
expect 2 'manifest is required' precompile --target cpu
expect 2 'unknown target' precompile good.json --target tpu
expect 2 '--jobs' precompile good.json --target cpu -j 0
