#!/bin/sh
# Run a command on another of Debian's drivers: on-driver.sh oclgrind|rusticl|pocl COMMAND...
set -eu
driver=$1
shift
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
*)
    echo "There is no driver $driver; use oclgrind, rusticl or pocl." >&2
    exit 2
    ;;
esac
