"""Times dialog-nlu and other intent classifiers in one run. docs/performance.md gives the method."""
