"""What `import pumacli` offers: the commands as functions, and the methods as a scikit-learn classifier."""
