#!/bin/sh
# Runs `tritonserver --model-repository=REPOSITORY OPTIONS...` once it has a GPU and its repository exists,
# and ends it if its models stop working.
set -eu
repository=$1
shift
# A container's first process ignores any signal that it does not handle.
trap 'exit 0' TERM INT

# With no GPU, or a driver or a card that is too old for it, Triton would serve on the CPU. Only Triton can tell what it
# is able to use, so it is given a model that asks for a GPU. That model has no weights, so Triton ends either way.
if [ "${ALLOW_CPU:-false}" != true ]; then
    trial=$(mktemp -d)
    mkdir -p "$trial/needs_gpu/1"
    cat > "$trial/needs_gpu/config.pbtxt" <<CONFIG
backend: "pytorch"
input { name: "x" data_type: TYPE_FP32 dims: 1 }
output { name: "y__0" data_type: TYPE_FP32 dims: 1 }
instance_group { kind: KIND_GPU }
CONFIG
    log=$(tritonserver --model-repository="$trial" --disable-auto-complete-config --exit-on-error=true 2>&1) || true
    rm -r "$trial"
    case $log in *"no GPUs are available"*)
        echo "$log" >&2
        echo "Triton found no GPU that it can use. Check the driver, or set ALLOW_CPU=true to serve on the CPU." >&2
        exit 1
    esac
fi

# Started without its repository, Triton stays up and never looks for it again.
[ -d "$repository" ] || echo "Waiting for $repository, which \`nlu-cli export\` writes." >&2
until [ -d "$repository" ]; do sleep 1; done

for option; do
    case $option in --http-port=*) http_port=${option#*=} ;; esac
done

# True if a loaded encoder answers with an error. One that is only slow does not count.
an_encoder_fails() {
    for folder in "$repository"/nlu_*_rmcnn "$repository"/nlu_*_bert; do
        url=http://127.0.0.1:${http_port:-8000}/v2/models/${folder##*/}
        ask "$url/ready" || continue
        ask "$url/infer" --header 'Content-Type: application/json' --data '{"inputs": [
            {"name": "ids", "datatype": "INT64", "shape": [1, 16], "data": [0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]},
            {"name": "lengths", "datatype": "INT64", "shape": [1, 1], "data": [0]}
        ]}' || [ $? -ne 22 ] || return 0
    done
    return 1
}
ask() { curl --fail --silent --globoff --noproxy '*' --max-time 5 --output /dev/null "$@"; }

# After some CUDA errors every call fails until the process ends, while Triton calls itself alive and ready. A model
# that is loaded has run these zeros in its warm-up, so a restart is what it needs.
(
    failures=0
    while sleep 5 && kill -0 $$ 2>/dev/null; do
        if an_encoder_fails; then failures=$((failures + 1)); else failures=0; fi
        if [ "$failures" -ge 4 ]; then
            echo "${folder##*/} is loaded but fails every call. Ending Triton, so that it is started again." >&2
            kill $$
            break
        fi
    done
) &

exec tritonserver --model-repository="$repository" "$@"
