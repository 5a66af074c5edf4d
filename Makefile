# `make run` and `make test` do everything on a fresh Debian or Ubuntu that has Rust.

PACKAGES := build-essential pkg-config libclang-dev libopenmpi-dev openmpi-bin libhdf5-openmpi-dev
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

# Tests of other codes' gauge files are reported as ignored unless their folder is named.
SAMPLE_TESTS := $(if $(LQFLOW_GAUGE_SAMPLES),--include-ignored)

.PHONY: build run test lint packages

build: packages
	cargo build --release --locked

run: build
	cargo run --release --locked --quiet -- input/quick.toml

test: packages
	cargo test --release --locked -- $(SAMPLE_TESTS)

lint: packages
	cargo fmt --check
	cargo clippy --all-targets --locked -- -D warnings
	cargo clippy --no-default-features --locked -- -D warnings

packages:
	@if command -v apt-get >/dev/null; then \
	  missing=$$(for package in $(PACKAGES); do \
	    dpkg-query -W -f='$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || echo $$package; \
	  done); \
	  if [ -n "$$missing" ]; then \
	    echo "Installing system packages:" $$missing; \
	    $(SUDO) apt-get update && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y $$missing; \
	  fi; \
	elif ! command -v mpicc >/dev/null || ! { command -v h5pcc >/dev/null || [ -n "$$HDF5_DIR" ]; }; then \
	  echo "lqflow needs a C compiler, pkg-config, libclang, MPI, and HDF5 built with that MPI:"; \
	  echo "  Fedora:    dnf install gcc pkgconf clang-devel openmpi-devel hdf5-openmpi-devel"; \
	  echo "  Homebrew:  brew install pkgconf open-mpi hdf5-mpi"; \
	  echo "  a cluster: load the modules of MPI and parallel HDF5, and set HDF5_DIR"; \
	  exit 1; \
	fi
