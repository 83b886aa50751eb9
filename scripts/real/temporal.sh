# Temporal's command line, whose development server each test starts for itself.

install_once "$cache/temporal" from_conda temporalio-cli=1.7.0
export TILLER_TEST_TEMPORAL=$cache/temporal/bin/temporal
