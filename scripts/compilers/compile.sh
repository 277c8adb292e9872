#!/bin/bash
# compile.sh FOLDER COMPILER CHIP FILE.cl...: prints what a GPU's compiler makes of each file, after a line BEGIN.
# A line FAILED follows one that it refuses. set-up.sh has filled FOLDER, and the files are in the current folder.
roots=$1 compiler=$2 chip=$3 files=("${@:4}") enter=$(dirname "$0")/enter.sh
# The files are of one target, and may ask for a later version of the language.
language=$(grep -ohs -m1 -e '-cl-std=CL[23].0' "${files[@]}" | sort | tail -1)
options="${language:--cl-std=CL1.2} -w"

mesa() {  # ROOT DRIVER SHIM VARIABLE=VALUE...: a fake device, on which programs build but do not run.
  "$enter" "$roots/$1" RUSTICL_ENABLE="$2" LD_PRELOAD="lib$3_noop_drm_shim.so" "${@:4}" RUSTICL_DEBUG=no_variants \
    OCL_ICD_VENDORS=/etc/OpenCL/vendors/rusticl.icd MESA_SHADER_CACHE_DISABLE=true python3 -u -W ignore -c '
import ctypes, sys, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices())
for file in sys.argv[2:]:
    print("BEGIN", file)
    try:
        cl.Program(context, open(file).read()).build(sys.argv[1], cache_dir=False)
    except cl.Error as error:
        print(error, "FAILED", sep="\n")
    ctypes.CDLL(None).fflush(None)' "$options" "${files[@]}"
}

intel() {
  ocloc=$(basename "$roots"/amd64/usr/bin/ocloc-*)
  rm -rf built
  "$enter" "$roots/amd64" "$ocloc" compile -q -file "$1" -device "$chip" -options "$options" -out_dir built -output k -output_no_suffix &&
    "$enter" "$roots/amd64" "$ocloc" disasm -file built/k.bin -device "$chip" -dump built/text >/dev/null &&
    rm -f built/text/.text.Intel_Symbol_Table* && cat built/text/.ze_info built/text/.text.*.asm
}

rocm() {
  # shellcheck disable=SC2086
  "$enter" "$roots/amd64" clang-21 -x cl $options -O3 -target amdgcn-amd-amdhsa -mcpu="$chip" \
    --rocm-device-lib-path=/usr/lib/llvm-21/lib/clang/21/amdgcn/bitcode -S "$1" -o -
}

case $compiler in
valhall | bifrost) mesa arm64 panfrost panfrost PAN_GPU_ID="$chip" BIFROST_MESA_DEBUG=shaderdb,shaders ;;
freedreno) mesa amd64 freedreno freedreno FD_GPU_ID="$chip" IR3_SHADER_DEBUG=cs FD_MESA_DEBUG=serialc ;;
radeonsi) mesa amd64 radeonsi amdgpu AMDGPU_GPU_ID="$chip" AMD_DEBUG=cs,asm,stats ;;
intel | rocm) for file in "${files[@]}"; do echo "BEGIN $file" && { "$compiler" "$file" || echo FAILED; }; done ;;
*) echo "There is no compiler $compiler." && exit 2 ;;
esac 2>&1
