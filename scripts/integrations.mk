# The programs that tests/integrations runs. Rasa 3.6 needs Python 3.10, and takes 2.5 GB.
GRPCURL := .tools/grpcurl/.installed
RASA := .tools/rasa/.installed
SLOW_TOOLS += $(GRPCURL) $(RASA)

$(GRPCURL): scripts/integrations.mk
	micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) --channel conda-forge grpcurl=1.9.3
	touch $@

$(RASA): scripts/integrations.mk scripts/rasa-constraints.txt
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) --channel conda-forge python=3.10.22 uv=0.12.21
	$(@D)/bin/uv pip install --quiet --python $(@D)/bin/python --constraint scripts/rasa-constraints.txt rasa
	touch $@
