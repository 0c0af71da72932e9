#!/usr/bin/env bash
# Runs a real llama-server through the reqwest example and through the command: a normal answer
# must be completed, one from a frozen server stalled with health_unknown, and one from a killed
# server truncated. It needs curl and a small chat model, and takes a few minutes.
#
#     tests/llama-server.sh PATH/TO/llama-server MODEL.gguf [PORT]
#
# To use programs that are already built, name their folder in BUILT, such as target/debug.
set -euo pipefail

if (($# < 2)); then
    echo "usage: $0 PATH/TO/llama-server MODEL.gguf [PORT]" >&2
    exit 2
fi
readonly llama=$1 model=$2 port=${3:-18731}
readonly base=http://127.0.0.1:$port
root=$(cd "$(dirname "$0")/.." && pwd)
readonly built=${BUILT:-${CARGO_TARGET_DIR:-$root/target}/debug}
# The progress timeout, in seconds. On a busy machine one token can take ten.
readonly patience=30
scratch=$(mktemp -d)
declare server='' client=''
declare -i failures=0

# The server needs no key, and must not be sent a real one.
unset OPENAI_API_KEY UNWEDGE_PROBE_KEY
export no_proxy=127.0.0.1

stop_server() {
    if [[ $server ]]; then
        kill -KILL "$server" || true
        wait "$server" || true
        server=''
    fi 2>/dev/null
}

clean_up() {
    stop_server
    if [[ $client ]]; then kill "$client" 2>/dev/null || true; fi
    rm -rf "$scratch"
}
trap clean_up EXIT

# Waits up to two minutes for a command to succeed.
await() {
    local -i tries
    for ((tries = 0; tries < 600; tries++)); do
        if "$@"; then return; fi
        sleep 0.2
    done
    echo "waited in vain for: $*" >&2
    tail -n 20 "$scratch"/* >&2
    exit 1
}

start_server() {
    : >"$scratch/server.log"
    "$llama" -m "$model" --host 127.0.0.1 --port "$port" -c 2048 -t 1 -np 1 --alias smol --jinja \
        >"$scratch/server.log" 2>&1 &
    server=$!
    await grep -q 'listening on' "$scratch/server.log"
    await curl -sf -o /dev/null "$base/health"
}

# Each client takes a prompt, streams to stdout, and leaves its findings in $scratch/findings.
example() {
    exec "$built/examples/chat" "$base" smol "$1" "$patience" 2>"$scratch/findings"
}

command_line() {
    local body='{"model":"smol","stream":true,"temperature":0,"max_tokens":400,
                 "messages":[{"role":"user","content":"'$1'"}]}'
    exec "$built/unwedge" run --dialect openai-chat --progress-timeout "$patience" \
        --probe-url "$base" --probe-model smol --report "$scratch/findings" \
        -- curl -sN "$base/v1/chat/completions" -H 'content-type: application/json' -d "$body"
}

in_mid_answer() {
    (($(grep -c '"content":"' "$scratch/body") >= 3))
}

# check CLIENT FAULT STATUS WORD...: the client must exit with STATUS and report each WORD.
check() {
    local name=$1 fault=$2 expected=$3 prompt='Tell me a very long story about a dragon.' word
    local -i status=0
    local result=ok
    shift 3
    if [[ $fault == none ]]; then prompt='What is the capital of France?'; fi
    start_server
    : >"$scratch/body"
    "$name" "$prompt" >"$scratch/body" &
    client=$!
    case $fault in
    freeze) await in_mid_answer && kill -STOP "$server" ;;
    kill) await in_mid_answer && stop_server ;;
    esac
    wait "$client" || status=$?
    client=''
    stop_server

    [[ $status =~ ^($expected)$ ]] || result=FAILED
    for word; do grep -qw "$word" "$scratch/findings" || result=FAILED; done
    echo "$result: $name, fault $fault: status $status, expecting $*"
    if [[ $result != ok ]]; then
        cat "$scratch/findings"
        failures+=1
    fi
}

if [[ ! ${BUILT:-} ]]; then
    cargo build --quiet --manifest-path "$root/Cargo.toml" \
        -p unwedge --bin unwedge -p unwedge-tests --example chat
fi

check example none 0 completed
check example freeze 1 stalled health_unknown
check example kill 1 truncated
check command_line none 0 completed
check command_line freeze 124 stalled health_unknown
# curl exits with 18 or 56 if it notices the cut itself, and its own status then stands.
check command_line kill '123|18|56' truncated
exit $((failures > 0))
