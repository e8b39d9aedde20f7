.PHONY: demo-c
demo: demo-c

demo-c: lib
	@rm -rf target/demo-c && mkdir -p target/demo-c
	$(C_BUILD) examples/c/hello.c -o target/demo-c/hello $(C_LINK)
	$(C_BUILD) examples/c/orders.c -o target/demo-c/orders $(C_LINK)
	cd target/demo-c && ./hello && ./orders orders-data
