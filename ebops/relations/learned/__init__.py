"""Any relation between columns of any kind, learnt from pairs by linear fits and boosted trees."""
