# Tests of the shared heap as programs meet it: limits, forks, tools and containers.
