.PHONY: test lint

test:
	.ci/test

lint:
	golangci-lint run ./...
