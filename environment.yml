# conda env create -f environment.yml && conda activate missic
# make test BIN="$CONDA_PREFIX/bin"
name: missic
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - make
  - pip
  # conda-forge supplies the numerical core, and its BLAS, at the versions in requirements.txt.
  - numpy=2.5.5
  - scipy=1.18.1
  - pip:
      - -r requirements.txt
      - -e .
