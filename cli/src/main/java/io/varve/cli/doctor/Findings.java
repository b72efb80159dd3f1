package io.varve.cli.doctor;

import io.varve.cli.common.Sentences;
import java.io.IOException;
import java.io.UncheckedIOException;

/** Prints what each check finds as it goes, and under anything amiss, how to mend it. */
final class Findings {
    private String subject = "";
    private int faults;

    interface Check {
        void run(Findings findings) throws IOException;
    }

    /** A check that cannot be made is a fault, and the others go on. */
    void check(String newSubject, Check check) {
        subject = newSubject;
        try {
            check.run(this);
        } catch (IOException | UncheckedIOException e) {
            faults++;
            print("FAULT", Sentences.of(e));
        }
    }

    void well(String sentence) {
        print("ok", sentence);
    }

    /** For what works now, but may not for long or for everyone. */
    void warn(String sentence, String mend) {
        print("warning", sentence);
        printMend(mend);
    }

    void fault(String sentence, String mend) {
        faults++;
        print("FAULT", sentence);
        printMend(mend);
    }

    int faults() {
        return faults;
    }

    private void print(String verdict, String sentence) {
        System.out.printf("%-8s %-14s %s\n", verdict, subject, Sentences.printable(sentence));
    }

    private static void printMend(String mend) {
        System.out.printf("%23s To mend it: %s\n", "", Sentences.printable(mend));
    }
}
