# OpenSSH. Each test starts a server of its own, with its own user, keys and configuration.

install_once "$cache/openssh" from_conda openssh=10.5p1
export TILLER_TEST_OPENSSH=$cache/openssh/bin
