# PostgreSQL with pgvector. Each test starts a server of its own, since some stop theirs.

install_once "$cache/postgres" from_conda postgresql=18.6 pgvector=0.8.1
export TILLER_TEST_POSTGRES=$cache/postgres/bin
