#!/bin/bash
# Sourced by the scripts in this folder: where the source is, and where the parts of a package are gathered.
# shellcheck disable=SC2034
root=$(realpath "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../..")
target_folder=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
export CARGO_TARGET_DIR=$target_folder
staged=${PTFRAME_STAGED:-$target_folder/packaging/staged}
plugins=(arm-spe cs-etm intel-bts intel-pt riscv-etrace riscv-ntrace)
