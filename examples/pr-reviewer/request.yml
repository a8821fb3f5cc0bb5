# Save as .github/workflows/request.yml. Its end starts review.yml.
# A pull request can change this file, so it gets no secret and no permission.
name: request review

on:
  pull_request:
    types: [opened, synchronize, reopened]

permissions: {}

jobs:
  request:
    runs-on: ubuntu-24.04
    steps:
      - run: echo "The review follows."
