PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint bench soak

demo: $(BIN)/socialcrawl
	rm -rf demo
	$(BIN)/socialcrawl demo demo
	$(BIN)/socialcrawl replay demo --set-up
	@echo "To open it in a browser: $(BIN)/socialcrawl serve demo"

test: .venv/dev .tools/pywb .tools/wacz .tools/twarc
	$(BIN)/python -m compileall -q socialcrawl extractors
	$(BIN)/pytest -q -n 4 --dist worksteal

test-slow: .venv/dev .tools/pywb .tools/wacz .tools/twarc .tools/replaywebpage .tools/apps .tools/axe
	$(BIN)/pytest -q -n 4 --dist worksteal -m slow

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict socialcrawl extractors
	$(BIN)/lint-imports --no-logo

$(BIN)/socialcrawl: pyproject.toml setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: $(BIN)/socialcrawl
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# Tools whose pins clash with ours get environments of their own.
pywb := pywb 'setuptools<80'
wacz := wacz 'setuptools<80'
twarc := twarc twarc-csv 'pandas<3'
webarchive := scrapy-webarchive 'w3lib<2.3' 'twisted<24.8' 'parsel<1.10'
brozzler := 'brozzler==1.9.*' warcprox 'setuptools<80'
.tools/%:
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet $($*) || (rm -rf $@; false)

# The package holds its dependencies, bundled into ui.js and sw.js, so it is unpacked and not installed.
.tools/replaywebpage:
	mkdir -p $@
	cd $@ && npm pack --silent replaywebpage@2.5.3 && tar xzf *.tgz --strip-components=1 package/ui.js package/sw.js \
		&& rm *.tgz || (rm -rf $(CURDIR)/$@; false)

.tools/axe:
	mkdir -p $@
	cd $@ && npm pack --silent axe-core@4 && tar xzf *.tgz --strip-components=1 package/axe.min.js \
		&& rm *.tgz || (rm -rf $(CURDIR)/$@; false)

# Real applications for the browser to capture.
.tools/apps: $(wildcard tests/apps/*)
	rm -rf $@ && mkdir -p $@ && cp tests/apps/* $@
	cd $@ && npm install --silent --ignore-scripts --no-package-lock && npx vite build --logLevel error \
		|| (rm -rf $(CURDIR)/$@; false)

bench: .venv/dev .tools/pywb .tools/twarc .tools/webarchive .tools/brozzler
	$(BIN)/python benchmarks/run.py $(ONLY)

soak: .venv/dev
	$(BIN)/python benchmarks/soak.py
	WORLDS=1000 FILE_WORLDS=400 $(BIN)/pytest -q -n 3 -m slow tests/test_completeness.py
