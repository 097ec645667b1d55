# For make -j3. big.o is the longest job, but off the path, which is gen.h, the small jobs, near.o
# and app.
GEN = 400
BIG = 1100
NEAR = 1000
EACH_SMALL = 250
LINK = 300
SMALL = small-1.o small-2.o small-3.o small-4.o

app: big.o near.o
	@burn-link $(LINK)

gen.h:
	@burn-gen $(GEN)

big.o: gen.h
	@burn-big $(BIG)

$(SMALL): gen.h
	@burn-small $(EACH_SMALL)

near.o: $(SMALL)
	@burn-near $(NEAR)
