# The programs that tests/deploy runs, from conda-forge.
DEPLOY_TOOLS := .tools/deploy/.installed
SLOW_TOOLS += $(DEPLOY_TOOLS)

$(DEPLOY_TOOLS): scripts/deploy.mk
	micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) --channel conda-forge \
		docker-compose=5.5.1 etcd=3.4.16 kubernetes-client=1.34.3 kubernetes-server=1.34.3 prometheus=2.34.0
	touch $@
