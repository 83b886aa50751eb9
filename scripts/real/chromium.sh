# Chromium, and Playwright's library to drive it. Chromium comes from the system's packages, which pin no version.

if ! has chromium && ((EUID == 0)) && has apt-get; then
  say "Installing chromium"
  { apt-get update -qq && apt-get install -qq --yes --no-install-recommends chromium; } >&2
fi
need chromium "install it with your package manager (apt install chromium)"
install_once "$cache/playwright" from_npm playwright-core@1.64.1
TILLER_TEST_CHROMIUM=$(command -v chromium)
export TILLER_TEST_CHROMIUM TILLER_TEST_PLAYWRIGHT=$cache/playwright
