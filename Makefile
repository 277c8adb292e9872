PYTHON ?= python3
BIN := .venv/bin
CASES ?= 1000
APPLICATIONS ?= $(HOME)/.cache/clarinet-applications
COMPILERS ?= $(HOME)/.cache/clarinet-compilers
export DRIVERS ?= $(HOME)/.cache/clarinet-drivers
DRIVER_TESTS ?= tests/kernels -m 'portable or not (sweep or soak)' -k 'mali or ragged_rows or unaligned_halves or test_oclgrind or wild_places or test_selection or test_sub_groups or images-desktop or sequences-desktop'
OLD_NUMPY_TESTS := tests/frontends/tflite/test_operators.py tests/nn/test_quantized.py tests/session/test_captured_arrays.py tests/compat/test_onnxruntime.py
QUEUE_TESTS := tests/opencl/test_command_buffers.py tests/opencl/test_queues.py tests/runtime/test_aliasing.py
# What the older drivers skip, or may run only in plain OpenCL.
NEWER_TESTS := tests/kernels tests/session/test_half_overflow.py -k 'sums_in_half or vectors_of_halves or dot_product'

.PHONY: demo test integration conformance operators models sweep soak fuzz old-numpy portability newer-drivers compilers arm package lint docs benchmark applications driver

demo: driver  ## Name the animal in a photo.
	$(BIN)/clarinet classify examples/cat.jpg

test: .venv/dev-installed driver  ## The quick suite.
	$(BIN)/pytest -n auto --dist worksteal

integration: .venv/dev-installed driver  ## The slow tests that no other repeats.
	$(BIN)/pytest -n auto --dist worksteal -m integration

conformance: .venv/dev-installed driver  ## ONNX's own node cases, on the device.
	PYTHONPATH=tests $(BIN)/python tests/conformance/run.py

operators: .venv/dev-installed driver  ## The part of the sweep that runs every ONNX, TFLite and Arm NN operator on the device.
	$(BIN)/pytest -n auto --dist worksteal -m sweep tests/frontends -k on_the_device

models: .venv/dev-installed driver  ## The trained models, the slow ones too.
	$(BIN)/pytest -n auto --dist worksteal -m '' tests/end_to_end/test_real_models.py tests/end_to_end/test_photos.py tests/end_to_end/test_transformers.py tests/end_to_end/test_chat.py tests/end_to_end/test_transcription.py tests/frontends/tflite/test_real_layers.py tests/compat/test_litert.py tests/compat/test_exec.py tests/vision/test_examples.py tests/end_to_end/test_docs.py

sweep: .venv/dev-installed driver  ## Every kernel under every profile, on many more shapes.
	$(BIN)/pytest -n auto --dist worksteal -m sweep

soak: .venv/dev-installed driver  ## Threads, 100,000 runs, 1,000 shapes and 200 sessions.
	$(BIN)/pytest -m soak

old-numpy: .venv/dev-installed .venv/old-numpy driver  ## The tests that depend most on NumPy's arithmetic, with NumPy 1.26.
	PYTHONPATH=$(CURDIR)/.venv/old-numpy $(BIN)/pytest -n auto --dist worksteal $(OLD_NUMPY_TESTS)

fuzz: fuzz-onnx fuzz-tflite fuzz-armnn  ## So many CASES of damaged models for each front end.

fuzz-%: .venv/dev-installed
	PYTHONPATH=tests $(BIN)/python tests/fuzzing/run.py $* --cases $(CASES)

portability: .venv/dev-installed  ## The DRIVER_TESTS under Oclgrind, on Rusticl and on Debian's PoCL.
	@command -v oclgrind >/dev/null && ls /etc/OpenCL/vendors/rusticl.icd /etc/OpenCL/vendors/pocl.icd >/dev/null 2>&1 || \
		sh scripts/install-packages.sh oclgrind mesa-opencl-icd pocl-opencl-icd
	sh scripts/on-driver.sh oclgrind $(BIN)/pytest -n auto --dist worksteal $(DRIVER_TESTS)
	sh scripts/on-driver.sh rusticl $(BIN)/pytest -n auto --dist worksteal $(DRIVER_TESTS)
	sh scripts/on-driver.sh rusticl $(BIN)/pytest $(QUEUE_TESTS)
	sh scripts/on-driver.sh pocl $(BIN)/pytest -n auto --dist worksteal $(DRIVER_TESTS)
	sh scripts/on-driver.sh pocl $(BIN)/pytest $(QUEUE_TESTS)
	sh scripts/on-driver.sh pocl $(BIN)/clarinet devices --check

newer-drivers: .venv/dev-installed  ## The same on conda-forge's PoCL 7 and Intel's CPU runtime.
	for driver in pocl7 intel; do \
		sh scripts/on-driver.sh $$driver $(BIN)/pytest -n auto --dist worksteal $(DRIVER_TESTS) && \
		sh scripts/on-driver.sh $$driver $(BIN)/pytest -n auto --dist worksteal $(NEWER_TESTS) && \
		sh scripts/on-driver.sh $$driver $(BIN)/pytest $(QUEUE_TESTS) && \
		sh scripts/on-driver.sh $$driver $(BIN)/clarinet devices --check || exit; \
	done

compilers: .venv/dev-installed  ## What the GPUs' compilers make of the test networks, and of a folder of MODELS.
	scripts/compilers/set-up.sh '$(COMPILERS)'
	PYTHONPATH=benchmarks $(BIN)/python scripts/compilers/report.py '$(COMPILERS)' $(if $(MODELS),--models '$(MODELS)') $(OPTIONS)

arm: .venv/dev-installed  ## The self-test, and some of a folder of MODELS, on an emulated Arm CPU.
	$(BIN)/python scripts/arm.py '$(COMPILERS)' $(if $(MODELS),--models '$(MODELS)') $(OPTIONS)

package: .venv/dev-installed driver  ## Install the wheel elsewhere, and run its commands.
	$(BIN)/python scripts/check_package.py

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev-installed  ## Write the list of operators anew.
	$(BIN)/python scripts/list_operators.py > docs/operators.md

benchmark: .venv/dev-installed driver  ## Against ONNX Runtime and OpenCV; start-up; changing shapes; language models.
	$(BIN)/python benchmarks/versus_onnxruntime.py
	$(BIN)/python benchmarks/operators.py
	$(BIN)/python benchmarks/versus_opencv.py
	$(BIN)/python benchmarks/camera_frames.py
	$(BIN)/python benchmarks/fresh_process.py
	$(BIN)/python benchmarks/changing_shapes.py
	$(BIN)/python benchmarks/language_models.py

applications: $(APPLICATIONS)/old-numpy  ## Five published programs, on their own engine and under `clarinet exec`.
	PYTHONPATH=$(CURDIR)/src $(APPLICATIONS)/bin/python benchmarks/applications/compare.py $(OPTIONS)

$(APPLICATIONS)/installed: pyproject.toml benchmarks/applications/requirements.txt
	$(PYTHON) -m venv $(APPLICATIONS)
	$(APPLICATIONS)/bin/pip install --quiet --editable . --requirement benchmarks/applications/requirements.txt
	@touch $@

# A folder for PYTHONPATH. That release needs Python 3.11 or 3.12.
%/old-numpy: %/installed
	$*/bin/pip install --quiet --upgrade --no-warn-conflicts --target $@ numpy==1.26.4 'ml_dtypes<0.6'
	@touch $@

driver: .venv/installed
	@sh scripts/ensure-driver.sh $(BIN)/clarinet

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@
