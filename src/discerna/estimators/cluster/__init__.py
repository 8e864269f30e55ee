"""Clustering: k-means, fuzzy c-means, DBSCAN and agglomerative clustering."""
