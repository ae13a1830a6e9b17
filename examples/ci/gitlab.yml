# Copy this into .gitlab-ci.yml. It expects bimap as a submodule, in third_party/bimap.
# GitLab reads no security report from a job that fails, so one job reports and another gates.
bimap:
  image: rust:1.95-bookworm
  variables:
    GIT_SUBMODULE_STRATEGY: normal
  cache:
    key: bimap
    paths: [.bimap]
  before_script:
    - third_party/bimap/tools/setup build
    - version=$(git rev-parse HEAD:third_party/bimap)
    - test -x ".bimap/$version/bin/bimap" || (rm -rf .bimap && cargo install --locked --path third_party/bimap --root ".bimap/$version")
    - export PATH="$PWD/.bimap/$version/bin:$PATH"
  script:
    - bimap verify --report-only
  artifacts:
    when: always
    paths: [bimap-out]
    reports:
      junit: bimap-out/report.junit.xml
      codequality: bimap-out/gl-code-quality-report.json
      # With GitLab Ultimate 19.2 or later, add:
      # sarif: bimap-out/report.sarif

bimap-gate:
  image: alpine:3
  needs: [bimap]
  before_script:
    - apk add jq
  script:
    - cat bimap-out/summary.md
    - jq --exit-status '.verdict == "pass"' bimap-out/report.json
