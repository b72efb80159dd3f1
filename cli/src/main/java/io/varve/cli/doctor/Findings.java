package io.varve.cli.doctor;

import io.varve.cli.common.Messages;
import io.varve.protocol.error.ErrorLine;
import java.io.IOException;
import java.io.UncheckedIOException;

/** Prints each check's result as it runs, with a remedy under each warning or fault. */
final class Findings {
    private String subject = "";
    private int faults;

    interface Check {
        void run(Findings findings) throws IOException;
    }

    /** A check that throws counts as a fault, and the remaining checks still run. */
    void check(String newSubject, Check check) {
        subject = newSubject;
        try {
            check.run(this);
        } catch (IOException | UncheckedIOException e) {
            faults++;
            print("FAULT", Messages.of(e));
        }
    }

    void ok(String sentence) {
        print("ok", sentence);
    }

    /** For something that works now, but may fail later or for other users. */
    void warn(String sentence, String remedy) {
        print("warning", sentence);
        printRemedy(remedy);
    }

    void fault(String sentence, String remedy) {
        faults++;
        print("FAULT", sentence);
        printRemedy(remedy);
    }

    int faults() {
        return faults;
    }

    private void print(String verdict, String sentence) {
        System.out.printf("%-8s %-14s %s\n", verdict, subject, ErrorLine.printable(sentence));
    }

    private static void printRemedy(String remedy) {
        System.out.printf("%23s To mend it: %s\n", "", ErrorLine.printable(remedy));
    }
}
