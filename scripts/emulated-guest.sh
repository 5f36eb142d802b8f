# shellcheck shell=sh
# What runs inside the guest of test-emulated-gpu.
set -e
export HOME=/tmp PATH=/usr/bin PYTHONPATH=/site:/project NO_COLOR=1 OPENBLAS_NUM_THREADS=1
export RUSTICL_ENABLE=zink LIBGL_ALWAYS_SOFTWARE=1 GALLIUM_DRIVER=llvmpipe
export OCL_ICD_VENDORS=/etc/OpenCL/vendors/rusticl.icd
for VK_DRIVER_FILES in /usr/share/vulkan/icd.d/lvp*; do export VK_DRIVER_FILES; done
cd /project

# Nothing of the product runs here, so that a fault in it cannot pass for a guest that did not boot.
python3 -c 'import pyopencl; print("guest: drivers are up:", pyopencl.get_platforms()[0].get_devices()[0].name)'

export INTEROP_TRIAL_SECONDS=300 INTEROP_TEST_REQUIRE="gl-sharing/egl gl-sharing/virtual" INTEROP_TEST_SIMPLEGL=simplegl
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 # rewriting each plugin's modules is slow under emulation
python3 -m pytest -q -p pytest_timeout -p no:cacheprovider --durations=5 --timeout=600 \
  tests/gate/targets/program/test_real_sharing.py tests/sharing/test_contract.py \
  -k "test_real_sharing or gl-sharing and not (test_scenes and (virtual or particles))"
echo "guest: tests passed"
