#!/bin/sh
# Run a command on another driver: on-driver.sh DRIVER COMMAND...
# oclgrind, rusticl and pocl are Debian's. pocl7 and intel are conda-forge's, which micromamba
# installs into the folder DRIVERS at their first use.
set -eu
driver=$1
shift
prefix=${DRIVERS:-$HOME/.cache/clarinet-drivers}/$driver

from_conda_forge() {  # PACKAGE ICD
    icd=$prefix/etc/OpenCL/vendors/$2
    [ -e "$icd" ] || micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$1" >&2
}

case $driver in
oclgrind)
    # Its interpreter does not know all the instructions that the optimizer makes.
    exec oclgrind --data-races --num-threads 1 --max-errors 1000000 \
        --build-options -cl-opt-disable "$@"
    ;;
rusticl)
    exec env RUSTICL_ENABLE=llvmpipe LP_CL=1 OCL_ICD_VENDORS=/etc/OpenCL/vendors/rusticl.icd \
        CLARINET_DEVICE=llvmpipe "$@"
    ;;
pocl)
    exec env OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd "$@"
    ;;
pocl7)
    from_conda_forge pocl-cpu=7.1 pocl.icd
    # Its default way miscompiles a kernel with two reductions through local memory.
    export POCL_WORK_GROUP_METHOD=cbs
    ;;
intel)
    from_conda_forge intel-opencl-rt intel-ocl-cpu.icd
    ;;
*)
    echo "There is no driver $driver; use oclgrind, rusticl, pocl, pocl7 or intel." >&2
    exit 2
    ;;
esac
# They need a newer C++ library than the system's, which Python would otherwise load first.
exec env LD_PRELOAD="$prefix/lib/libstdc++.so.6" OCL_ICD_VENDORS="$icd" "$@"
