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
  - pip:
      - -r requirements.txt
      - -e .
